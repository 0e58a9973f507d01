"""Machine code, registers and shared memory from ptxas."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.cuda.diagnostics import SHOWN_ERRORS
from dvfsmodel.compiler.cuda.toolchain import (
    INSTALL_HINT,
    OLDEST_TARGET,
    cuda_files,
    ptx_target,
    target,
)
from dvfsmodel.compiler.processes import TooSlowError, run_tool
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import source_name

LAST_BEFORE_TURING = 12  # the last CUDA that builds for those cards
# On a kernel this long ptxas may take minutes, and an analysis needs only its count of registers.
LONG_STATEMENTS = 10_000
LONG_LIMIT_S = 4

_Run = Callable[[Path, str, str], tuple[bytes | None, str]]
_REMEDIES = {
    "requires .target|not supported on": "The card lacks this instruction. Name one that has it with --gpu.",
    "Unresolved extern": "Pass a file that includes both the kernel and that function's definition.",
    "too much shared data": "Make the arrays smaller, or make them `extern` and pass --shared.",
}


@dataclass(frozen=True)
class Resources:
    registers: int
    static_shared_bytes: int
    local_bytes: int


class Assembled(NamedTuple):
    cubin: bytes | None  # if it runs on the card
    resources: dict[str, Resources]  # by entry
    is_hurried: bool = False  # with less optimisation, which takes fewer registers


def assemble(ptx: str, gpu: Gpu, folder: Path, newest_cuda: int | None) -> Assembled:
    """`newest_cuda` is the driver's, where the kernels are to run."""
    is_long = any(function.count(";") > LONG_STATEMENTS for function in ptx.split(".entry"))
    if not is_long or newest_cuda:
        return _assemble(ptx, gpu, partial(_run, folder=folder), folder, newest_cuda)
    try:
        return _assemble(ptx, gpu, partial(_run, folder=folder, limit_s=LONG_LIMIT_S), folder, None)
    except TooSlowError:
        hurried = _assemble(ptx, gpu, partial(_run, folder=folder, level=1), folder, None)
        return Assembled(None, hurried.resources, is_hurried=True)


def _assemble(ptx: str, gpu: Gpu, run: _Run, folder: Path, newest_cuda: int | None) -> Assembled:
    assemblers = cuda_files("bin/ptxas")
    if not assemblers:
        raise DvfsError(f"ptxas was not found. Install it: {INSTALL_HINT}")
    if gpu.compute_capability < OLDEST_TARGET:
        newest_cuda = LAST_BEFORE_TURING
    for assembler in assemblers:
        if newest_cuda is None or _major_version(assembler, folder) <= newest_cuda:
            cubin, output = run(assembler, ptx, target(gpu.compute_capability))
            if cubin:
                return Assembled(cubin, _resources(output))
    cubin, output = run(assemblers[0], ptx, ptx_target(gpu))
    if cubin is None:
        raise _assembly_error(output)
    return Assembled(None, _resources(output))


def _major_version(assembler: Path, folder: Path) -> int:
    found = re.search(r"release (\d+)", run_tool([assembler, "--version"], folder)[1])
    return int(found[1]) if found else 0


def _assembly_error(output: str) -> DvfsError:
    lines = [line for line in output.splitlines() if re.search("error|fatal", line)] or output.splitlines()
    shown = "\n".join(
        re.sub(r"^ptxas (?:\S+\.ptx, )?\s*|\s+(?=:)", "", line) for line in lines[:SHOWN_ERRORS]
    )
    shown = re.sub(r"\b_Z\w+", lambda name: source_name(name[0]), shown)
    remedies = [remedy for cause, remedy in _REMEDIES.items() if re.search(cause, output)]
    return DvfsError("\n".join(["The PTX does not assemble:", shown, *remedies]))


def _run(
    assembler: Path, ptx: str, arch: str, folder: Path, level: int = 3, limit_s: float | None = None
) -> tuple[bytes | None, str]:
    """PTX made for a newer card or by a newer CUDA is still good if it uses nothing new."""

    def older(found: re.Match[str]) -> str:
        return found[1] + arch if int(found[2]) > int(arch[3:].rstrip("a")) else found[0]

    def attempt(text: str) -> tuple[bool, str]:
        (folder / "module.ptx").write_text(text, "utf-8")
        return run_tool(
            [assembler, "-v", f"-O{level}", f"-arch={arch}", "module.ptx", "-o", "module.cubin"],
            folder,
            limit_s,
        )

    ptx = re.sub(r"(?m)^([ \t]*\.target\s+)sm_(\d{1,3})[af]?", older, ptx)
    succeeded, output = attempt(ptx)
    if newest := re.search(r"Unsupported \.version .*current version is '([\d.]+)'", output):
        succeeded, output = attempt(re.sub(r"(?m)^([ \t]*\.version\s+)\S+", rf"\g<1>{newest[1]}", ptx))
    return (folder / "module.cubin").read_bytes() if succeeded else None, output


def _resources(output: str) -> dict[str, Resources]:
    def number(pattern: str, report: str) -> int:
        return int(found[1]) if (found := re.search(pattern, report)) else 0

    _, *parts = re.split(r"Compiling entry function '([^']+)'", output)
    return {
        entry: Resources(
            registers=number(r"Used (\d+) registers", report),
            static_shared_bytes=number(r"(\d+) bytes smem", report),
            local_bytes=number(r"(\d+) bytes stack frame", report),
        )
        for entry, report in zip(parts[::2], parts[1::2], strict=True)
    }
