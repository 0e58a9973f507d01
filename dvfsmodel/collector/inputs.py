"""Which kernels to collect: the user's own, else the synthetic suite."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.collector.workloads import short_hash
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.manifest import read_manifest
from dvfsmodel.compiler.requests import kernel_names, launch_requests
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import cache_folder
from dvfsmodel.generator.suite import write_suite


def kernels_to_collect(
    inputs: Sequence[Path], launch: Mapping[str, Any], gpu: Gpu, *, quick: bool = False
) -> list[LaunchRequest]:
    """`inputs` are source files, which `launch` describes, and folders with a manifest."""
    if not inputs:
        if any(launch.values()):
            raise DvfsError("Launch flags describe a source file. Name one, or leave them out.")
        return read_manifest(_suite_folder(gpu, quick))
    if quick:
        raise DvfsError("--quick chooses the small synthetic suite. Pass either it, or your own kernels.")
    several = len(inputs) > 1
    requests = [
        request for path in inputs for request in launch_requests(path, among_others=several, **launch)
    ]
    if all(path.is_dir() for path in inputs):  # a source file's kernels are known once it is compiled
        for name in kernel_names(launch.get("kernel")):
            if not any(name in (request.label, request.kernel) for request in requests):
                raise DvfsError(f"None of these folders has a kernel '{name}'. Check --kernel.")
    return requests


def _suite_folder(gpu: Gpu, quick: bool) -> Path:
    """Named after its contents, so that a resumed run and other shards find their kernels compiled."""
    suites = cache_folder() / "suites"
    suites.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=suites) as scratch:
        draft = Path(scratch, "suite")
        write_suite(draft, gpu, quick=quick)
        folder = suites / short_hash(repr([path.read_bytes() for path in sorted(draft.iterdir())]))
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    return folder
