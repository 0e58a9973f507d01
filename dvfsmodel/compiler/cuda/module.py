"""One source file, compiled for one card."""

import logging
import re
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda import toolchain
from dvfsmodel.compiler.cuda.diagnostics import CompileError
from dvfsmodel.compiler.cuda.frontend import (
    WANTED_VARIABLE,
    Frontend,
    Source,
    is_for_the_host,
    main_file,
    names_an_instance,
)
from dvfsmodel.compiler.cuda.host_launches import launched_blocks
from dvfsmodel.compiler.cuda.key import compile_key
from dvfsmodel.compiler.cuda.neighbours import companions, includer
from dvfsmodel.compiler.cuda.nvcc import Nvcc
from dvfsmodel.compiler.cuda.nvrtc import Nvrtc
from dvfsmodel.compiler.cuda.outline import Outline
from dvfsmodel.compiler.cuda.ptxas import assemble
from dvfsmodel.compiler.cuda.repair import device_code, kernel_templates
from dvfsmodel.compiler.launch import Kernel, LaunchRequest
from dvfsmodel.compiler.parameters import Parameter, kernel_name, parameter_from_json
from dvfsmodel.compiler.processes import beside, later
from dvfsmodel.errors import DvfsError

LARGEST_FILE_BYTES = 32 << 20
PATIENCE_S = 3  # then the user is told what takes so long


@dataclass(frozen=True, kw_only=True)
class Compiled:
    kernels: list[Kernel]  # in the order of the PTX
    sources: cache.Sources
    is_hurried: bool = False  # by ptxas, so the kernels may really take more registers
    # The rest is known only of CUDA source.
    parameters: dict[str, tuple[Parameter, ...]] = field(default_factory=dict)  # by entry
    variables: dict[str, Parameter] = field(default_factory=dict)  # by lasting name
    templates: dict[str, str] = field(default_factory=dict)  # the parameter list of each kernel template
    host_blocks: dict[str, list[list[int]]] = field(default_factory=dict)  # by the kernel's bare name
    wanted_entries: dict[str, str] = field(
        default_factory=dict
    )  # what each `--kernel 'k<...>'` turned out to be
    has_main: bool = False
    companions: list[str] = field(default_factory=list)  # the other CUDA files of its program
    borrowed: frozenset[str] = frozenset()  # the entries that are theirs
    missing_headers: list[str] = field(default_factory=list)
    host_error: str | None = None  # the first in code that was then left out


def compile_file(request: LaunchRequest, gpu: Gpu) -> Compiled:
    _check_paths(request)
    # With the content in the key, going back to an earlier version of the file finds its build too.
    key = cache.make_key(compile_key(request, gpu), cache.file_digests([request.path.absolute()]))
    compiled = _from_json(*cache.remembered(key, lambda: _build(request, gpu)))
    for path in map(Path, compiled.companions):
        with suppress(DvfsError):  # its launches are then named as not counted
            alone = replace(request, path=path, kernel=None, runs_main=False)
            compiled = _joined(compiled, compile_file(alone, gpu))
    return compiled


def _joined(own: Compiled, other: Compiled) -> Compiled:
    entries = {kernel.entry for kernel in own.kernels}
    new = [kernel for kernel in other.kernels if kernel.entry not in entries]
    return replace(
        own,
        kernels=own.kernels + new,
        borrowed=own.borrowed | {kernel.entry for kernel in new},
        sources={**other.sources, **own.sources},
        parameters=other.parameters | own.parameters,
        variables=other.variables | own.variables,
    )


def _check_paths(request: LaunchRequest) -> None:
    if not request.path.is_file():
        raise DvfsError(f"There is no file {request.path}. Check the path.")
    if request.path.stat().st_size > LARGEST_FILE_BYTES:
        raise DvfsError(
            f"{request.path} is over {LARGEST_FILE_BYTES >> 20} MiB. Move the kernel to a file of its own."
        )
    for folder in request.include_dirs:
        if not folder.is_dir():
            raise DvfsError(f"-I {folder}: there is no such folder. Check the path.")


def _build(request: LaunchRequest, gpu: Gpu) -> cache.Made:
    """What a `Compiled` holds, as plain data."""
    slow = partial(logging.getLogger(__name__).info, "Compiling %s…", request.path.name)
    with tempfile.TemporaryDirectory(prefix="dvfsmodel-") as folder, later(PATIENCE_S, slow):
        if request.path.suffix.lower() == ".ptx":
            built: dict[str, Any] = {"ptx": request.path.read_text("utf-8-sig", "replace")}
            files = [request.path.absolute()]
        else:
            built, files = _build_source(request, _frontend(gpu, Path(folder)))
        cubin, resources, built["is_hurried"] = assemble(built["ptx"], gpu, Path(folder), request.newest_cuda)
    order = {entry: place for place, entry in enumerate(re.findall(r"\.entry\s+([\w$%]+)", built["ptx"]))}
    built["resources"] = {
        entry: asdict(resources[entry]) for entry in sorted(resources, key=order.__getitem__)
    }
    kept = [cache.keep_file(cubin, ".cubin")] if cubin else []
    built["cubin"] = str(kept[0]) if kept else None
    return cache.Made(built, files, kept)


def _frontend(gpu: Gpu, folder: Path) -> Frontend:
    if nvcc := toolchain.find_nvcc():
        return Nvcc(nvcc, toolchain.ptx_target(gpu), folder)
    if nvrtc := toolchain.find_nvrtc():
        return Nvrtc(nvrtc, toolchain.ptx_target(gpu))
    raise DvfsError(f"No CUDA compiler was found. On Linux, install one: {toolchain.INSTALL_HINT}")


def _build_source(request: LaunchRequest, frontend: Frontend) -> tuple[dict[str, Any], list[Path]]:
    include_dirs = [folder.absolute() for folder in request.include_dirs]
    # Only a build needs pyelftools, which is imported while the preprocessor runs.
    with beside(partial(frontend.read, main_file(request), include_dirs)) as reading:
        from dvfsmodel.compiler.cuda.debug_info import DebugInfo

        source = reading.result()
    outline = Outline(source)
    has_main = any(piece.name == "main" and not piece.parent for piece in outline.pieces)
    runs_main = has_main and request.runs_main and isinstance(frontend, Nvcc)
    try:
        ptx, debug_ptx, host_errors = device_code(frontend, source, outline, with_algorithms=runs_main)
    except CompileError as error:
        if whole := includer(request.path):
            raise DvfsError(f"{error}\nIt may be only a part: try {whole}, which includes it.") from error
        raise
    instances = list(filter(names_an_instance, request.kernels))
    wanted = re.findall(rf"{WANTED_VARIABLE}(\d+) = ([\w$]+)", ptx)
    built: dict[str, Any] = {
        "ptx": ptx,
        "wanted_entries": {instances[int(number)]: entry for number, entry in wanted},
        "templates": {
            kernel.namespace + kernel.name: kernel.template for kernel in kernel_templates(outline)
        },
        "host_blocks": launched_blocks(outline),
        "has_main": has_main,
        "companions": [
            str(each) for each in companions(source.user_files) if runs_main and each.suffix == ".cu"
        ],
        "host_error": str(host_errors[0]) if host_errors else None,
        "missing_headers": list(filterfalse(is_for_the_host, source.missing_headers)),
    }
    if debug_ptx:
        debug = DebugInfo(debug_ptx)
        described = {entry: debug.parameters(entry) for entry in re.findall(r"\.entry\s+([\w$]+)", ptx)}
        built["parameters"] = {
            entry: list(map(asdict, found)) for entry, found in described.items() if found is not None
        }
        built["variables"] = {name: asdict(variable) for name, variable in debug.variables().items()}
    return built, files_read(source, include_dirs)


def files_read(source: Source, include_dirs: list[Path]) -> list[Path]:
    """With the places where a new file would be read instead."""
    files = [Path(file) for file in source.user_files | source.library_files if Path(file).is_absolute()]
    folders = {*include_dirs, *(file.parent for file in files)}
    found = {
        file.relative_to(folder) for file in files for folder in include_dirs if file.is_relative_to(folder)
    }
    headers = found | set(map(Path, source.missing_headers))
    return sorted({*files, *(folder / header for folder in folders for header in headers)})


def _from_json(built: dict[str, Any], sources: cache.Sources) -> Compiled:
    rest = dict(built)
    ptx, cubin = rest.pop("ptx"), rest.pop("cubin")
    kernels = [
        Kernel(
            name=kernel_name(entry),
            entry=entry,
            ptx=ptx,
            cubin=cubin and Path(cubin),
            **resources,
        )
        for entry, resources in rest.pop("resources").items()
    ]
    parameters = {
        entry: tuple(map(parameter_from_json, found)) for entry, found in rest.pop("parameters", {}).items()
    }
    variables = {name: parameter_from_json(found) for name, found in rest.pop("variables", {}).items()}
    return Compiled(kernels=kernels, sources=sources, parameters=parameters, variables=variables, **rest)
