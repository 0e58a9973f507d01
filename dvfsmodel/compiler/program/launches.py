"""From a file with a `main` to that program's launches."""

import struct
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import cache
from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.flags import for_kernel
from dvfsmodel.compiler.launch import Kernel, Launch, LaunchRequest
from dvfsmodel.compiler.parameters import kernel_name
from dvfsmodel.compiler.processes import beside
from dvfsmodel.compiler.program import results
from dvfsmodel.compiler.program.answers import Answers
from dvfsmodel.compiler.program.build import HostBuild
from dvfsmodel.compiler.program.calls import Call, Layout, calls_by_kernel, kernel_number
from dvfsmodel.compiler.program.cub import with_workspace
from dvfsmodel.compiler.program.endings import breakdown, uncounted_work, warnings_about, why_no_launch
from dvfsmodel.compiler.program.overrides import GRID, Recorded, launch_flags
from dvfsmodel.compiler.program.recording import Recording, record
from dvfsmodel.compiler.program.sampling import MOST_SHAPES, sampled
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import bare_name, listed

_LONGEST_NAME = 60
_MOST_REPEATS = 2
_SHOWN_SHAPES = 4  # with more, a note for each would bury the rest


@dataclass
class MainRun:
    sources: dict[str, str | None]
    failure: str | None = None  # why there are no `calls`
    warnings: list[str] = field(default_factory=list)
    calls: dict[str, list[Call]] = field(default_factory=dict)  # by entry, in the order of the first launches
    other_calls: dict[str, list[Call]] = field(default_factory=dict)  # of the second run
    uncounted: set[str] = field(default_factory=set)  # the entries whose number of launches is unknown
    left_out: list[str] = field(default_factory=list)  # the GPU work that is not among the calls
    broke_down: bool = False  # where the real program would not have
    snapshots: list[bytes] = field(default_factory=list)
    variable_names: list[str] = field(default_factory=list)

    def chosen(
        self, kernels: list[Kernel], compiled: Compiled, is_named: bool
    ) -> tuple[list[Kernel], list[str]]:
        """The kernels that get a row, in the order of their launches, and warnings about the others."""
        launched = [kernel for entry in self.calls for kernel in kernels if kernel.entry == entry]
        seen = {bare_name(kernel.name) for kernel in launched}
        own = [each for each in kernels if not (each.is_of_library or each.entry in compiled.borrowed)]
        rest = [each for each in (kernels if is_named else own) if each not in launched]
        if not self.calls:
            return rest, []
        assumed = [
            kernel
            for kernel in rest
            if kernel.entry in self.other_calls  # with other results, main does launch it
            or (
                is_named
                and (kernel.entry in compiled.wanted_entries.values() or bare_name(kernel.name) not in seen)
            )
            or (self.broke_down and bare_name(kernel.name) in compiled.host_blocks.keys() - seen)
        ]
        warnings = []
        if assumed:
            warnings.append(f"main did not get to launch {_names(assumed)}, so the launch is assumed.")
        if left_out := [kernel for kernel in rest if kernel not in assumed]:
            warnings.append(
                f"Left out, as main does not launch them: {_names(left_out)}. --kernel includes one."
            )
        return launched + assumed, warnings

    def launches(self, reading: Reading, request: LaunchRequest, gpu: Gpu) -> list[Launch]:
        entry = reading.kernel.entry
        calls, others = self.calls[entry], self.other_calls.get(entry, [])
        unknown = results.unknown_values(reading, calls, others)
        notes = []
        if entry in self.uncounted:
            calls = results.fewest(calls, others)
            notes.append(
                "Its number of launches is unknown, as main loops until it gets a result or is stopped. "
                f"Totals count {sum(call.times for call in calls):,}."
            )
        if not (calls := [call for call in calls if call.shape.threads or GRID in unknown]):
            raise DvfsError(
                "main launches it with an empty grid or block. Check --main-args, or pass --no-main."
            )
        layout = Layout(reading)
        samples, shapes = sampled(layout.joined(calls), layout.integers), {call.shape for call in calls}
        if len(shapes) > MOST_SHAPES:
            notes.append(
                f"main launches it with {len(shapes):,} grids. Each row stands for those nearest its own."
            )
        if reading.kernel.is_of_library and not request.kernels:  # the flags are for the file's own
            request = LaunchRequest(path=request.path)
        recorded, own = Recorded(reading, self.snapshots, self.variable_names), for_kernel(request, reading)
        launches = []
        for call in samples:
            launch = recorded.launch(call, own, gpu, unknown)
            if reading.kernel.is_of_library:
                launch = with_workspace(launch, reading, layout.integers(call))
            source = "main" if launch.launch_from == "main" else "main and the flags"
            is_shown = len(shapes) <= _SHOWN_SHAPES and not unknown and not reading.kernel.is_of_library
            shown = [f"from {source}: {launch_flags(reading, launch)}"] if is_shown else []
            said = (*launch.assumptions, *shown, *notes)
            launches.append(replace(launch, assumptions=said, count_is_unknown=entry in self.uncounted))
        return launches


def run_main(program: HostBuild, compiled: Compiled, request: LaunchRequest, gpu: Gpu) -> MainRun:
    run = MainRun(dict(program.sources))
    try:
        if program.failure:
            raise DvfsError(program.failure)
        _record(run, program, Answers(compiled, gpu), request)
    except DvfsError as error:
        run.failure = str(error)
        run.warnings = [f"The launches are assumed, as main in {request.path.name} gave none: {error}"]
    return run


def _record(run: MainRun, program: HostBuild, answers: Answers, request: LaunchRequest) -> None:
    started_ns = time.time_ns()
    once = partial(record, program, (request.path.stem, *request.main_args), answers)
    run.sources[cache.PASSING] = cache.PASSING
    try:
        first, second = _past_checks(once)
        calls, others = calls_by_kernel(first), calls_by_kernel(second)
    except (struct.error, IndexError, UnicodeError, BrokenPipeError) as error:
        raise DvfsError("it wrote over the record of its launches.") from error
    if not first.cut_off:  # on another day, it may get further
        del run.sources[cache.PASSING]
    run.sources |= cache.unchanged_digests(first.files, started_ns)
    if first.lacked_input:
        raise DvfsError("it reads standard input. Give it that with --main-args '< FILE'.")
    if not calls:
        raise DvfsError(why_no_launch(first))

    entries = {number: reading.kernel.entry for number, reading in answers.readings.items()}
    run.calls = {entries[number]: each for number, each in calls.items() if number in entries}
    run.other_calls = {entries[number]: each for number, each in others.items() if number in entries}
    is_complete = results.is_complete(second, first)
    run.uncounted = {
        entry
        for entry, each in run.calls.items()
        if results.unknown_count(each, run.other_calls.get(entry, []), is_complete)
    }
    if first.cut_off:
        latest = Counter(map(kernel_number, first.latest))
        run.uncounted |= {entry for number, entry in entries.items() if latest[number] > 1}
    run.broke_down = bool(breakdown(first))
    run.snapshots, run.variable_names = first.snapshots, answers.variable_names
    unread = {
        bare_name(kernel_name(answers.kernel_names[number])) for number in calls.keys() - entries.keys()
    }
    uncounted = uncounted_work(first, unread)
    run.warnings += warnings_about(first, uncounted)
    run.left_out = uncounted + ["whatever follows where main stopped"] * bool(run.broke_down or first.cut_off)


def _past_checks(once: Callable[..., Recording]) -> tuple[Recording, Recording]:
    """Both runs. Where a check of an array cannot be survived, they are repeated with values that pass it."""
    checks: set[int] = set()
    first, second = _both(partial(once, checks))
    for _ in range(_MOST_REPEATS):
        if not first.status or first.failed_checks <= checks | {0}:
            break
        checks = checks | first.failed_checks - {0}
        again = _both(partial(once, checks))
        if again[0].launches.total() < first.launches.total():
            break
        first, second = again
    return first, second


def _both(once: Callable[..., Recording]) -> tuple[Recording, Recording]:
    with beside(partial(once, is_second=True)) as other:
        first = once(is_second=False)
        return first, other.result() if first.launches else first


def _names(kernels: list[Kernel]) -> str:
    names = (
        kernel.name if len(kernel.name) < _LONGEST_NAME else f"{bare_name(kernel.name)}<…>"
        for kernel in kernels
    )
    return listed(list(dict.fromkeys(names)))
