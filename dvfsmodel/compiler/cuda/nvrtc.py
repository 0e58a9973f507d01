"""Compiling with NVRTC, which needs no host compiler but has no system headers."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dvfsmodel.compiler.cuda.frontend import IMPLIED_HEADER, LANGUAGE_FLAGS, LEGACY_HEADER, Source, stand_in
from dvfsmodel.compiler.cuda.toolchain import cuda_files

_STANDARD_HEADER = Path(__file__).with_name("standard.cuh")
_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^">]+)[">]')
_SYSTEM_HEADER = re.compile(
    r"\w+|(sys/\w+|std\w+|assert|ctype|errno|float|inttypes|limits|math|strings?|time|unistd)\.h"
)
_PRAGMA_ONCE = re.compile(r"\s*#\s*pragma\s+once")
# CUDA's headers that are for the host alone, or that NVRTC has built in.
_NOT_FOR_NVRTC = re.compile(r"cuda\.h|cuda_runtime\w*\.h|cuda_\w*(api|interop)\.h|device_\w+\.h|thrust/.*")
_CUB_PRIMITIVES = "\n".join(  # all of CUB would bring host code
    f"#include <cub/{level}/{level}_{name}.cuh>"
    for level in ("warp", "block")
    for name in ("reduce", "scan", "load", "store", "exchange")
)
# Host functions become device functions, which is harmless once their bodies are gone.
_FLAGS = (*LANGUAGE_FLAGS, "-default-device", "-Dmain=host_main", "-device-int128")
_MAIN = "command line"


@dataclass(frozen=True)
class Nvrtc:
    library: Path
    target: str

    def read(self, text: str, include_dirs: list[Path]) -> Source:
        files: dict[str, int] = {}
        missing: list[str] = []

        def lines(name: str, content: str, parents: tuple[str, ...]) -> Iterator[str]:
            # Only the compiler knows which includes an #if leaves out, so `#pragma once` becomes a guard.
            guard = f"DVFSMODEL_FILE_{files.setdefault(name, len(files))}"
            yield f'#ifndef {guard}\n#line 1 "{name}"'
            for number, line in enumerate(content.split("\n"), 1):
                if not (include := _INCLUDE.match(line)):
                    yield f"#define {guard}" if _PRAGMA_ONCE.match(line) else line
                    continue
                quoted, header = include[1] == '"', include[2]
                folders = [Path(name).parent] * quoted + include_dirs
                path = next((folder / header for folder in folders if (folder / header).is_file()), None)
                if path and str(path.resolve()) not in parents:
                    content = path.read_text("utf-8-sig", "surrogateescape")
                    yield from lines(str(path), content, (*parents, str(path.resolve())))
                elif any((folder / header).is_file() for folder in _cuda_include_dirs(self.library)):
                    yield (
                        _CUB_PRIMITIVES
                        if header == "cub/cub.cuh"
                        else line * (not _NOT_FOR_NVRTC.fullmatch(header))
                    )
                elif not (path or header == IMPLIED_HEADER or _SYSTEM_HEADER.fullmatch(header)):
                    missing.append(header)
                    yield stand_in(header)
                yield f'\n#line {number + 1} "{name}"'
            yield "#endif"

        text = "\n".join([f'#include "{_STANDARD_HEADER}"', *lines(_MAIN, text, ()), ""])
        user_files = frozenset(files) - {str(LEGACY_HEADER)}
        return Source(text=text, user_files=user_files, missing_headers=tuple(dict.fromkeys(missing)))

    def to_ptx(self, text: str, *, debug: bool) -> tuple[str | None, str]:
        nvrtc = _load(self.library)
        flags = [f"-arch={self.target.replace('sm', 'compute')}", *_FLAGS, "-G" if debug else "-lineinfo"]
        flags += [f"-I{folder}" for folder in _cuda_include_dirs(self.library)]
        program = ctypes.c_void_p()

        def fetch(what: str) -> str:
            size = ctypes.c_size_t()
            getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
            buffer = ctypes.create_string_buffer(size.value)
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
            return buffer.value.decode(errors="replace")

        source = text.encode(errors="surrogateescape")
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"main.cu", 0, None, None)
        try:
            words = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
            failed = nvrtc.nvrtcCompileProgram(program, len(flags), words)
            return None if failed else fetch("PTX"), fetch("ProgramLog")
        finally:
            nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@cache
def _load(library: Path) -> ctypes.CDLL:
    # NVRTC opens this by its bare name, which works only if it is loaded already.
    for builtins in library.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(library))


@cache
def _cuda_include_dirs(library: Path) -> list[Path]:
    """Each comes in a wheel of its own. Those that lie nearest NVRTC are of its version."""

    def nearness(path: Path) -> tuple[bool, bool]:
        return path.is_relative_to(library.parent.parent), ("cu13" in path.parts) == ("cu13" in library.parts)

    parts = ["cuda_fp16.h"], ["crt"], ["cccl/cub", "cub"]
    found = ([path for name in names for path in cuda_files(f"include/{name}")] for names in parts)
    return [max(paths, key=nearness).parent for paths in found if paths]
