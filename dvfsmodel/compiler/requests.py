"""A launch as users write it, turned into a LaunchRequest."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dvfsmodel.compiler.launch import ArgumentValue, LaunchRequest, dim3
from dvfsmodel.compiler.manifest import MANIFEST, read_manifest
from dvfsmodel.errors import DvfsError

SOURCE_SUFFIXES = (".cu", ".cuh", ".ptx")


def is_code(path: Path) -> bool:
    """A source file, or a folder of them with a manifest."""
    return path.suffix.lower() in SOURCE_SUFFIXES or (path / MANIFEST).is_file()


def launch_requests(path: Path, *, among_others: bool = False, **launch: Any) -> list[LaunchRequest]:
    """What a folder's manifest lists, or a source file with the launch that was given.

    With `among_others`, a kernel or parameter that is named but is not here may be in another input.
    """
    if not path.is_dir():
        return [replace(launch_request(path, **launch), among_others=among_others)]
    wanted = kernel_names(launch.pop("kernel", None))
    launch.pop("no_main", None)
    if any(launch.values()):
        raise DvfsError(
            f"The manifest of {path} gives the launches. Leave out the launch flags, or name one file."
        )
    requests = read_manifest(path)
    for name in () if among_others else wanted:
        if not any(name in (request.label, request.kernel) for request in requests):
            raise DvfsError(f"The manifest of {path} has no kernel '{name}'.")
    return [each for each in requests if not wanted or each.label in wanted or each.kernel in wanted]


def kernel_names(kernel: str | Sequence[str] | None) -> tuple[str, ...]:
    """What the keyword `kernel` names."""
    return (kernel,) if isinstance(kernel, str) else tuple(dict.fromkeys(kernel or ()))


def launch_request(
    path: Path,
    *,
    kernel: str | Sequence[str] | None = None,
    grid: int | str | Sequence[int] | None = None,
    block: int | str | Sequence[int] | None = None,
    shared: int | None = None,
    args: Mapping[Any, ArgumentValue] | None = None,
    buffer_bytes: Mapping[Any, int] | None = None,
    defines: Sequence[str] | Mapping[str, object] = (),
    include_dirs: Sequence[str | os.PathLike[str]] | os.PathLike[str] = (),
    main_args: str | Sequence[object] | None = None,
    no_main: bool = False,
) -> LaunchRequest:
    if shared is not None and shared < 0:
        raise DvfsError(f"Shared memory is a number of bytes, not {shared}.")
    if isinstance(defines, Mapping):
        defines = [f"{name}={value}" for name, value in defines.items()]
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    if main_args and no_main:
        raise DvfsError("--main-args is for `main`, which --no-main does not run. Leave out one of them.")
    names = kernel_names(kernel)
    return LaunchRequest(
        path=path,
        kernel=names[0] if len(names) == 1 else names or None,
        grid=dim3(grid, "grid"),
        block=dim3(block, "block"),
        shared_bytes=shared,
        args=args or {},
        buffer_bytes=buffer_bytes or {},
        defines=(defines,) if isinstance(defines, str) else tuple(defines),
        include_dirs=tuple(map(Path, include_dirs)),
        runs_main=not no_main,
        main_args=_words(main_args or ()),
    )


def _words(command_line: str | Sequence[object]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command_line) if isinstance(command_line, str) else map(str, command_line))
    except ValueError as error:
        raise DvfsError(f"--main-args cannot be split into words: {error}. Check its quotes.") from error
