"""A folder of kernels, with the launch of each in its manifest.json."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dvfsmodel.compiler.launch import ArgumentValue, LaunchRequest, dim3
from dvfsmodel.errors import DvfsError

MANIFEST = "manifest.json"
_KEY_TYPES: dict[str, type] = {
    "name": str,
    "file": str,
    "kernel": str,
    "shared_bytes": int,
    "args": dict,
    "buffer_bytes": dict,
    "defines": list,
    "include_dirs": list,
    "synthetic": bool,
}


def read_manifest(folder: Path) -> list[LaunchRequest]:
    path = folder / MANIFEST
    if not path.is_file():
        raise DvfsError(f"{folder} has no {MANIFEST}. Name .cu files, or a folder that `generate` wrote.")
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise DvfsError(f"{path} is not JSON: {error}. Mend it, or generate it again.") from error
    if not (isinstance(manifest, dict) and isinstance(manifest.get("kernels"), list) and manifest["kernels"]):
        raise DvfsError(f'{path} must hold {{"kernels": [...]}} with a launch or more, as in docs/source.md.')
    requests = []
    for number, entry in enumerate(manifest["kernels"], 1):
        try:
            requests.append(_request(entry, folder))
        except DvfsError as error:
            raise DvfsError(f"{path}, kernel {number}: {error}") from error
    return requests


def write_manifest(
    folder: Path, requests: Sequence[LaunchRequest], extra: Sequence[Mapping[str, Any]] | None = None
) -> None:
    """`extra` holds further keys for each request's entry, which reading ignores."""
    entries = [
        json.dumps(_entry(request, folder) | dict(more))
        for request, more in zip(requests, extra or [{}] * len(requests), strict=True)
    ]
    (folder / MANIFEST).write_text('{"kernels": [\n' + ",\n".join(entries) + "\n]}\n", encoding="utf-8")


def _request(entry: Any, folder: Path) -> LaunchRequest:
    if not isinstance(entry, dict) or entry.get("file") is None:
        raise DvfsError('it needs a "file".')
    entry = {key: value for key, value in entry.items() if value is not None}
    for key, kind in _KEY_TYPES.items():
        if key in entry and not isinstance(entry[key], kind):
            raise DvfsError(f'"{key}" must be of type {kind.__name__}, not {entry[key]!r}.')
    return LaunchRequest(
        path=folder / entry["file"],
        label=entry.get("name"),
        kernel=entry.get("kernel"),
        grid=dim3(entry.get("grid"), "grid"),
        block=dim3(entry.get("block"), "block"),
        shared_bytes=entry.get("shared_bytes"),
        args={
            name: folder / value[1:] if isinstance(value, str) and value.startswith("@") else value
            for name, value in entry.get("args", {}).items()
        },
        buffer_bytes=entry.get("buffer_bytes", {}),
        defines=tuple(map(str, entry.get("defines", ()))),
        include_dirs=tuple(folder / str(name) for name in entry.get("include_dirs", ())),
        synthetic=entry.get("synthetic", False),
        runs_main=False,
    )


def _entry(request: LaunchRequest, folder: Path) -> dict[str, Any]:
    def written(value: ArgumentValue) -> ArgumentValue:
        if isinstance(value, str) and value.startswith("@"):
            value = Path(value[1:])
        return "@" + os.path.relpath(value, folder) if isinstance(value, Path) else value

    entry = {
        "name": request.label,
        "file": os.path.relpath(request.path, folder),
        "kernel": request.kernel,
        "grid": request.grid,
        "block": request.block,
        "shared_bytes": request.shared_bytes,
        "args": {name: written(value) for name, value in request.args.items()},
        "buffer_bytes": dict(request.buffer_bytes),
        "defines": request.defines,
        "include_dirs": [os.path.relpath(path, folder) for path in request.include_dirs],
        "synthetic": request.synthetic,
    }
    return {key: value for key, value in entry.items() if value not in (None, (), [], {})}
