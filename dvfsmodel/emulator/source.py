"""Profiles from a source file alone, kept on disk for the next question."""

import logging
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda.key import compile_key
from dvfsmodel.compiler.launch import ArgumentValue, Launch, LaunchRequest
from dvfsmodel.compiler.values import npy_path
from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.profiles.profile import Profile

SOURCES_WORTH_PROCESSES = 8  # for fewer, starting the workers costs more than it saves


def profile_sources(requests: list[LaunchRequest], gpu: Gpu) -> list[Profile]:
    if len(requests) < SOURCES_WORTH_PROCESSES:
        return [each for request in requests for each in profile_source(request, gpu)]
    from joblib import Parallel, delayed

    with tempfile.TemporaryDirectory(prefix="dvfsmodel-") as folder:
        analysed = Parallel(n_jobs=-1)(delayed(_in_worker)(request, gpu, folder) for request in requests)
    return [each for of_one_request in analysed for each in of_one_request]


def _in_worker(request: LaunchRequest, gpu: Gpu, folder: str) -> list[Profile]:
    """On Ctrl-C the workers are killed, so their temporary folders go in one that the parent removes."""
    usual, tempfile.tempdir = tempfile.tempdir, folder
    try:
        return profile_source(request, gpu)
    finally:
        tempfile.tempdir = usual


def profile_source(request: LaunchRequest, gpu: Gpu) -> list[Profile]:
    """A profile, without a time, of each kernel that the request means and that can be analysed."""
    key = cache.make_key(
        compile_key(request, gpu),
        cache.code_version("emulator", "profiles", "ptx"),
        replace(request, args={name: _content(value) for name, value in request.args.items()}),
        Path.cwd(),  # main may read files from there
        gpu,
        gpu.sm,
    )
    if cached := cache.load(key):
        analysis = cached[0]
    else:
        analysis, sources = _analyse(request, gpu)
        cache.store(key, analysis, sources)
    for warning in analysis["warnings"]:
        logging.getLogger(__name__).warning(warning)
    return [_profile(fields) for fields in analysis["profiles"]]


def _analyse(request: LaunchRequest, gpu: Gpu) -> tuple[dict[str, Any], cache.Sources]:
    # Imported here, as an answer from the cache needs none of them.
    from dvfsmodel.compiler.prepare import each_kernel, leaving_out, prepare
    from dvfsmodel.compiler.program.sampling import merged
    from dvfsmodel.emulator.emulate import emulate
    from dvfsmodel.emulator.hardware.eviction import after_other_launches

    def profiled(launch: Launch) -> tuple[Launch, Profile]:
        profile = emulate(launch, gpu)
        doubts = () if launch.kernel.is_of_library else profile.notes  # a user can mend none of Thrust's
        return launch, replace(profile, notes=launch.assumptions + doubts)

    prepared = prepare(request, gpu)
    analysed, left_out = each_kernel(prepared.launches, profiled)
    launched = [each.name for each in prepared.launches if each.launch_from == "main"]
    profiles = leaving_out(after_other_launches(analysed, gpu), launched)
    analysis = {"profiles": list(map(asdict, merged(profiles))), "warnings": prepared.warnings + left_out}
    return analysis, prepared.sources


def _content(value: ArgumentValue) -> str:
    if path := npy_path(value):
        return repr(cache.file_digests([path]))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype} {value.shape} {cache.digest(value.tobytes())}"
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _profile(fields: dict[str, Any]) -> Profile:
    typed: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }
    typed["emulation"] = Emulation.from_dict(fields["emulation"])
    return Profile(**typed)
