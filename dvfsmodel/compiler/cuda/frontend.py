"""What nvcc and NVRTC have in common: source text in, PTX or diagnostics out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.errors import DvfsError

LEGACY_HEADER = Path(__file__).with_name("legacy.cuh")
IMPLIED_HEADER = "thrust/dvfsmodel_implied.h"  # written only for a file that needs it
WANTED_VARIABLE = "dvfsmodel_wanted"
LANGUAGE_FLAGS = ("-std=c++17", "-w")
# Headers whose functions only mark places for a profiler, with the prefix of their names.
PROFILER_HEADERS = {"cuda_profiler_api.h": "cudaProfiler", "nvToolsExt.h": "nvtx"}

_TORCH_HEADER = re.compile(r"(torch|ATen|c10|THC|pybind11)/")
_TORCH_STAND_IN = Path(__file__).with_name("torch.cuh")
_LIBRARY_TYPES = ("cuComplex.h", "cuda_fp16.h", "cuda_bf16.h")
_DEFINE = re.compile(r"([A-Za-z_]\w*(?:\([\w ,.]*\))?)(?:=(.*[^\\\n]|))?")
_KERNEL_NAME = re.compile(r"[\w:\s]+<[^;{}#\"/\\\n]*>\s*")


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file with the user's headers in place, and line markers that say where each part came from."""

    text: str
    user_files: frozenset[str]  # the rest are the system's and CUDA's
    missing_headers: tuple[str, ...]
    library_files: frozenset[str] = frozenset()  # the user's too, but compiled as they are, like the system's


class Frontend(Protocol):
    def read(self, text: str, include_dirs: list[Path]) -> Source:
        """Resolve the includes of `text`. A header that is nowhere to be found counts as empty."""

    def to_ptx(self, text: str, *, debug: bool) -> tuple[str | None, str]:
        """The PTX, or None, and the compiler's output."""


def stand_in(header: str) -> str:
    """For a header that is missing. Those of CUDA's libraries also bring types that kernels use."""
    if _TORCH_HEADER.match(header):
        return f'#include "{_TORCH_STAND_IN}"\n'
    return "".join(f"#include <{name}>\n" for name in _LIBRARY_TYPES) if library_of(header) else ""


def library_of(header: str) -> str | None:
    found = re.fullmatch(r"(cublas|cusparse|cusolver|cufft|cudnn|nccl|curand(?=\.))\w*\.h", header)
    return found[1] if found else None


def is_for_the_host(header: str) -> bool:
    """Whether kernels are known to take no setting from it."""
    return bool(library_of(header) or _TORCH_HEADER.match(header) or Path(header).name in PROFILER_HEADERS)


def names_an_instance(kernel: str) -> bool:
    return _KERNEL_NAME.fullmatch(kernel) is not None


def main_file(request: LaunchRequest, preamble: Sequence[str] = ()) -> str:
    """What is really compiled. The user's words go in here, as nvcc hands its options to a shell."""
    path = request.path.absolute()
    if re.search(r'["\n\r\\]', str(path)):
        raise DvfsError(f"C++ cannot include {str(path)!r}. Take the quote or control character out of it.")
    lines = [f'#include "{LEGACY_HEADER}"', *preamble]
    for define in request.defines:
        if not (match := _DEFINE.fullmatch(define)):
            raise DvfsError(f"-D takes NAME or NAME=VALUE, as in -D TILE=32, not {define!r}.")
        name, value = match[1], "1" if match[2] is None else match[2]
        if "unroll" in name.lower() and name.isidentifier() and value.isdecimal():
            lines.append(f"constexpr int {name} = {value};")  # nvcc expands no macro in `#pragma unroll`
        lines.append(f"#define {name} {value}")
    lines += [f"#if __has_include(<{IMPLIED_HEADER}>)", f"#include <{IMPLIED_HEADER}>", "#endif"]
    lines.append(f'#include "{path}"')
    for number, kernel in enumerate(filter(names_an_instance, request.kernels)):
        # Taking its address instantiates the template, and the PTX then shows which entry it became.
        lines.append(f"__device__ auto {WANTED_VARIABLE}{number} = &{kernel};")
    return "\n".join(lines) + "\n"
