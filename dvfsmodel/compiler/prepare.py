"""From a request to launches that are ready to interpret or to run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.assume.launch import Reading, complete_launch, read_kernel
from dvfsmodel.compiler.cache import Sources
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.flags import for_kernel, unknown_names
from dvfsmodel.compiler.launch import Kernel, Launch, LaunchRequest
from dvfsmodel.compiler.selection import select_kernels, unused_templates
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import LISTED_NAMES, listed

Item = TypeVar("Item", Kernel, Reading, Launch)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Prepared:
    launches: list[Launch]
    warnings: list[str]  # about the file, and the kernels that were left out
    sources: Sources


def prepare_launches(request: LaunchRequest, gpu: Gpu) -> list[Launch]:
    """A launch for each kernel that the request means and that the card can run."""
    prepared = prepare(request, gpu)
    for warning in prepared.warnings:
        logging.getLogger(__name__).warning(warning)
    return prepared.launches


def prepare(request: LaunchRequest, gpu: Gpu) -> Prepared:
    compiled, kernels = select_kernels(request, gpu)
    readings, unread = each_kernel(kernels, lambda kernel: read_kernel(compiled, kernel, gpu))
    unknown = unknown_names(request, readings)
    launches, refused = each_kernel(readings, lambda reading: _assumed(reading, request, gpu))
    launches = [replace(launch, file=str(request.path)) for launch in launches]
    return Prepared(
        launches, _file_warnings(compiled, request) + unread + unknown + refused, compiled.sources
    )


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
            failures.append(str(error) if str(error).startswith(item.name + " ") else f"{item.name}: {error}")
    if failures and not results:
        raise DvfsError("\n".join(failures[:LISTED_NAMES]))
    return results, [f"Left out: {failure}" for failure in failures]


def _file_warnings(compiled: Compiled, request: LaunchRequest) -> list[str]:
    warnings = []
    if compiled.missing_headers:
        warnings.append(
            f"{request.path.name} compiled without {listed(compiled.missing_headers)} (not found). "
            "If the kernels take settings from there, pass -I with the folder."
        )
    elif compiled.host_error:
        warnings.append(f"Host code that does not compile here was left out: {compiled.host_error}")
    if not request.kernel and (unused := unused_templates(compiled)):
        warnings.append(
            f"Left out, as nothing instantiates them: {listed(unused)}. Name an instance with --kernel."
        )
    return warnings
