"""From a request to launches that are ready to interpret or to run."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.assume.launch import complete_launch
from dvfsmodel.compiler.assume.reading import Reading, read_kernel
from dvfsmodel.compiler.assume.variants import with_common_sizes
from dvfsmodel.compiler.cache import Sources
from dvfsmodel.compiler.cuda.module import LARGEST_FILE_BYTES, Compiled
from dvfsmodel.compiler.flags import for_kernel, unknown_names
from dvfsmodel.compiler.launch import Kernel, Launch, LaunchRequest
from dvfsmodel.compiler.processes import beside
from dvfsmodel.compiler.selection import no_kernel, select_kernels, unused_templates
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import LISTED_NAMES, bare_name, listed
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.names import short_name

if TYPE_CHECKING:
    from dvfsmodel.compiler.program.build import HostBuild

LONGEST_NAME = 80
Item = TypeVar("Item", Kernel, Reading, Launch)
Counted = TypeVar("Counted", Launch, Profile)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Prepared:
    launches: list[Launch]
    warnings: list[str]  # about the file, and the kernels that were left out
    sources: Sources


def prepare_launches(request: LaunchRequest, gpu: Gpu, newest_cuda: int | None = None) -> list[Launch]:
    """Those of the file's `main`, else one for each kernel, that the request means and the card can run."""
    prepared = prepare(replace(request, newest_cuda=newest_cuda), gpu)
    for warning in prepared.warnings:
        logging.getLogger(__name__).warning(warning)
    return prepared.launches


def prepare(request: LaunchRequest, gpu: Gpu) -> Prepared:
    with beside(lambda: _seems_to_have_main(request) and _build_program(request, gpu)) as early:
        compiled, kernels = select_kernels(request, gpu)
        has_main = compiled.has_main and request.runs_main and kernels
        program = (early.result() or _build_program(request, gpu)) if has_main else None
    if request.main_args and not (compiled.has_main or request.among_others):
        raise DvfsError(f"{request.path} has no main. Leave out --main-args.")
    run, warnings = None, []
    if program:
        from dvfsmodel.compiler.program.launches import run_main

        run = run_main(program, compiled, request, gpu)
        kernels, unlaunched = run.chosen(kernels, compiled, is_named=bool(request.kernels))
        warnings = run.warnings + unlaunched
        if not kernels and not request.kernels:
            why = f"\nIts main gave no launch: {run.failure}" if run.failure else ""
            raise DvfsError(f"{no_kernel(request, gpu, compiled)}{why}")

    def launches_of(reading: Reading) -> list[Launch]:
        if run and reading.kernel.entry in run.calls:
            return run.launches(reading, request, gpu)
        return [_assumed(reading, request, gpu)]

    readings, unread = each_kernel(kernels, lambda kernel: read_kernel(compiled, kernel, gpu))
    warnings += (
        _file_warnings(compiled, request, has_run=bool(program)) + unread + unknown_names(request, readings)
    )
    if not run or not run.calls:
        readings = with_common_sizes(readings, compiled, request, gpu)
    found, refused = each_kernel(readings, launches_of)
    launches = [replace(launch, file=str(request.path)) for some in found for launch in some]
    if run and run.calls:
        launches = [replace(launch, left_out=listed(run.left_out) or None) for launch in launches]
        launches = leaving_out(launches, [each.name for each in kernels if each.entry in run.calls])
    return Prepared(launches, warnings + refused, {**compiled.sources, **(run.sources if run else {})})


def _seems_to_have_main(request: LaunchRequest) -> bool:
    """If so, it is built while the kernels are."""
    if (
        not request.runs_main
        or not request.path.is_file()
        or request.path.stat().st_size > LARGEST_FILE_BYTES
    ):
        return False
    return re.search(rb"\bmain\s*\(", request.path.read_bytes()) is not None


def _build_program(request: LaunchRequest, gpu: Gpu) -> "HostBuild":
    from dvfsmodel.compiler.program.build import build_program

    return build_program(replace(request, kernel=None, newest_cuda=None), gpu)


def _assumed(reading: Reading, request: LaunchRequest, gpu: Gpu) -> Launch:
    launch = complete_launch(reading, for_kernel(request, reading), gpu)
    is_assumed = any(note.startswith("assumed --") for note in launch.assumptions)
    return replace(launch, launch_from="assumed" if is_assumed else "flags")


def each_kernel(items: list[Item], work: Callable[[Item], Result]) -> tuple[list[Result], list[str]]:
    """The results, and a warning for each kernel that failed. It is an error only if all of them did."""
    results, failures = [], []
    for item in items:
        try:
            results.append(work(item))
        except DvfsError as error:
            cause = (
                str(error).removeprefix(item.name) if str(error).startswith(item.name + " ") else f": {error}"
            )
            failures.append(short_name(item.name, LONGEST_NAME) + cause)
    if failures and not results:
        raise DvfsError("\n".join(failures[:LISTED_NAMES]))
    return results, [f"Left out: {failure}" for failure in failures]


def leaving_out(kept: list[Counted], launched: list[str]) -> list[Counted]:
    """With the kernels that were `launched` and are not among them added to each one's `left_out`."""
    names = {each.kernel if isinstance(each, Profile) else each.name for each in kept}
    lost: list[str] = list(dict.fromkeys(bare_name(name) for name in launched if name not in names))
    if not (kept and lost):
        return kept
    left_out = listed([*filter(None, [kept[0].left_out]), *lost])
    return [replace(each, left_out=left_out) for each in kept]


def _file_warnings(compiled: Compiled, request: LaunchRequest, has_run: bool) -> list[str]:
    warnings = []
    if compiled.missing_headers:
        warnings.append(
            f"{request.path.name} compiled without {listed(compiled.missing_headers)} (not found). "
            "If the kernels take settings from there, pass -I with the folder."
        )
    elif compiled.host_error and not has_run:
        warnings.append(f"Host code that does not compile here was left out: {compiled.host_error}")
    if compiled.is_hurried:
        warnings.append(
            f"ptxas is slow on {request.path.name}, so its registers are those of a less optimised build. "
            "The real occupancy may be lower."
        )
    if not request.kernel and (unused := unused_templates(compiled)):
        warnings.append(
            f"Left out, as nothing instantiates them: {listed(unused)}. Name an instance with --kernel."
        )
    return warnings
