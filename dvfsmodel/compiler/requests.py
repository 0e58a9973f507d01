"""A launch as users write it, turned into a LaunchRequest."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dvfsmodel.compiler.launch import ArgumentValue, LaunchRequest, dim3
from dvfsmodel.compiler.manifest import MANIFEST, read_manifest
from dvfsmodel.errors import DvfsError

SOURCE_SUFFIXES = (".cu", ".cuh", ".ptx")


def is_code(path: Path) -> bool:
    """A source file, or a folder of them with a manifest."""
    return path.suffix.lower() in SOURCE_SUFFIXES or (path / MANIFEST).is_file()


def launch_requests(path: Path, **launch: Any) -> list[LaunchRequest]:
    """What a folder's manifest lists, or a source file with the launch that was given."""
    if not path.is_dir():
        return [launch_request(path, **launch)]
    wanted = launch.pop("kernel", None)
    if any(launch.values()):
        raise DvfsError(
            f"The manifest of {path} gives the launches. Leave out the launch flags, or name one file."
        )
    requests = [request for request in read_manifest(path) if wanted in (None, request.label, request.kernel)]
    if not requests:
        raise DvfsError(f"The manifest of {path} has no kernel '{wanted}'.")
    return requests


def launch_request(
    path: Path,
    *,
    kernel: str | None = None,
    grid: int | str | Sequence[int] | None = None,
    block: int | str | Sequence[int] | None = None,
    shared: int | None = None,
    args: Mapping[Any, ArgumentValue] | None = None,
    buffer_bytes: Mapping[Any, int] | None = None,
    defines: Sequence[str] | Mapping[str, object] = (),
    include_dirs: Sequence[str | os.PathLike[str]] | os.PathLike[str] = (),
) -> LaunchRequest:
    if shared is not None and shared < 0:
        raise DvfsError(f"Shared memory is a number of bytes, not {shared}.")
    if isinstance(defines, Mapping):
        defines = [f"{name}={value}" for name, value in defines.items()]
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    return LaunchRequest(
        path=path,
        kernel=kernel,
        grid=dim3(grid, "grid"),
        block=dim3(block, "block"),
        shared_bytes=shared,
        args=args or {},
        buffer_bytes=buffer_bytes or {},
        defines=(defines,) if isinstance(defines, str) else tuple(defines),
        include_dirs=tuple(map(Path, include_dirs)),
    )
