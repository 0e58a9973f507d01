"""A file's host code and the stand-in for the CUDA runtime, each as a shared library."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda import toolchain
from dvfsmodel.compiler.cuda.diagnostics import read_errors
from dvfsmodel.compiler.cuda.frontend import is_for_the_host, main_file
from dvfsmodel.compiler.cuda.key import compile_key
from dvfsmodel.compiler.cuda.module import files_read
from dvfsmodel.compiler.cuda.neighbours import companions
from dvfsmodel.compiler.cuda.nvcc import Nvcc
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.processes import beside, run_tool
from dvfsmodel.compiler.program.changes import going_on, host_preamble
from dvfsmodel.errors import DvfsError

_RUNTIME = Path(__file__).with_name("runtime") / "runtime.cpp"
_LIBRARY = ("-shared", "-cudart=none", "-cudadevrt=none", "-nodlink", "-Xcompiler=-fPIC")
# Calls that succeed and do nothing, unless the stand-in has them. The user is told of those of libraries.
_HARMLESS = re.compile(r"(__)?cuda[A-Z]\w*|nvtx[A-Z]\w*|cuProfiler\w*|cuTensorMap\w*|cuInit")
_SKIPPED = re.compile(r"(cublas|cusparse|cusolver|cufft|cudnn|curand|nccl)[A-Z]\w*")
_HIDING_LAUNCHES = re.compile(r"cudaGraph(AddNode|ExecKernelNodeSet)\w*|cudaLibrary\w*")


class HostBuild(NamedTuple):
    library: Path | None
    runtime: Path | None
    failure: str | None
    sources: cache.Sources


def build_program(request: LaunchRequest, gpu: Gpu) -> HostBuild:
    if not (nvcc := toolchain.find_nvcc()):
        return HostBuild(None, None, "nvcc needs g++ to build it", {})
    key = cache.make_key("main", compile_key(request, gpu), cache.file_digests([request.path.absolute()]))
    built, sources = cache.remembered(key, lambda: _build(request, nvcc, toolchain.ptx_target(gpu)))
    library, runtime = (built[name] and Path(built[name]) for name in ("library", "runtime"))
    return HostBuild(library, runtime, built["failure"], sources)


def _build(request: LaunchRequest, program: Path, target: str) -> cache.Made:
    files: list[Path] = []
    with (
        tempfile.TemporaryDirectory(prefix="dvfsmodel-") as folder,
        beside(lambda: _runtime(program)) as runtime,
    ):
        nvcc = Nvcc(program, target, Path(folder))
        try:
            objects = _compile(request, nvcc, files)
            library = _link(nvcc, objects, runtime.result())
        except DvfsError as error:
            return cache.Made({"library": None, "runtime": None, "failure": str(error)}, files)
        built = {"library": str(library), "runtime": str(runtime.result()), "failure": None}
        return cache.Made(built, files, [library, runtime.result()])


def _compile(request: LaunchRequest, nvcc: Nvcc, files: list[Path]) -> list[str]:
    """The object files. What they depend on is added to `files`, whether or not they compile."""
    include_dirs = [folder.absolute() for folder in request.include_dirs]
    source = nvcc.read(main_file(request), include_dirs)
    files += files_read(source, include_dirs)
    (nvcc.folder / "home").symlink_to(request.path.absolute().parent)
    if changed := going_on(request.path.absolute()):
        request = replace(request, path=nvcc.folder / "changed" / "program.cu")
        request.path.parent.mkdir()
        request.path.write_text(changed, "utf-8", "surrogateescape")
    nvcc.write_main(main_file(request, host_preamble(source)))
    flags = (
        "-c",
        "-O1" if source.library_files else "-O2",
        "-Xcompiler=-fPIC,-fopenmp,-fpermissive,-iquotehome",
        *nvcc.search_path(include_dirs),
    )
    succeeded, output = nvcc.run(*flags, "-DDVFSMODEL_HOST_CODE", "main.cu", virtual=True)
    if not succeeded:
        headers = ", ".join(header for header in source.missing_headers if not is_for_the_host(header))
        missing = f" ({headers} not found: pass -I)" * bool(headers)
        raise DvfsError(f"it does not compile{missing}: {_first_error(nvcc.unlinked(output, include_dirs))}")
    objects = ["main.o"]
    for number, companion in enumerate(companions(source.user_files)):
        files.append(companion)
        (nvcc.folder / (name := f"part{number}{companion.suffix}")).write_text(f'#include "{companion}"\n')
        if nvcc.run(*flags, name, virtual=True)[0]:
            objects.append(f"part{number}.o")
    return objects


def _link(nvcc: Nvcc, objects: list[str], runtime: Path) -> Path:
    missing = _symbols(nvcc.folder, "--undefined-only", *objects)
    missing -= _symbols(nvcc.folder, "--defined-only", runtime, *objects)
    stubs = ["int dvfsmodel_skip(const char*);"]
    for name in sorted(missing):
        if _SKIPPED.fullmatch(name):
            stubs.append(f'int {name}() {{ return dvfsmodel_skip("{name}"); }}')
        elif _HARMLESS.fullmatch(name) and not _HIDING_LAUNCHES.fullmatch(name):
            stubs.append(f"int {name}() {{ return 0; }}")
    (nvcc.folder / "stubs.c").write_text("\n".join(stubs))
    # As in an executable, the program's own functions come before any of the same name in a library.
    linking = "-Xlinker=-Bsymbolic,-z,lazy,-z,muldefs", "-Xcompiler=-fopenmp"
    succeeded, output = run_tool(
        [nvcc.program, *_LIBRARY, *linking, *objects, "stubs.c", "-o", "main.so"], nvcc.folder
    )
    if not succeeded:
        raise DvfsError(f"it does not link: {_first_error(output)}")
    return cache.keep_file((nvcc.folder / "main.so").read_bytes(), ".so")


def _runtime(nvcc: Path) -> Path:
    def build() -> cache.Made:
        with tempfile.TemporaryDirectory(prefix="dvfsmodel-") as folder:
            Path(folder, "runtime").symlink_to(_RUNTIME.parent)
            flags = "-std=c++17", "-w", "-O1", "-allow-unsupported-compiler", *_LIBRARY
            succeeded, output = run_tool([nvcc, *flags, "runtime/runtime.cpp", "-o", "a.so"], Path(folder))
            if not succeeded:
                raise DvfsError(f"the stand-in for CUDA does not compile: {_first_error(output)}")
            library = cache.keep_file(Path(folder, "a.so").read_bytes(), ".so")
        return cache.Made(str(library), [], [library])

    key = cache.make_key("runtime", cache.code_version("compiler/program/runtime"), toolchain.fingerprint())
    return Path(cache.remembered(key, build)[0])


def _symbols(folder: Path, *words: Any) -> set[str]:
    return set(re.findall(r"(?m)^(\w+) [A-Za-z]", run_tool(["nm", "--portability", *words], folder)[1]))


def _first_error(output: str) -> str:
    return str(next(iter(read_errors(output)), output.strip().partition("\n")[0]))
