"""Running a source file's kernels on the local GPU, at the clocks it finds."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import repeat

from dvfsmodel.compiler.launch import Launch, LaunchRequest
from dvfsmodel.device.local import LocalGpu, newest_cuda, runnable_gpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.options import OTHER_PROCESS, KernelFailure, Method
from dvfsmodel.device.rows import describe, filled_in, only_counts
from dvfsmodel.device.worker import Worker
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

# Long enough for another live run to finish, though not for a collection.
PATIENCE_S = 60.0
# Power takes ten times as long as time. Of a program's many launches, those with the most time get it.
MOST_WITH_POWER = 8
SHARED_GPU_NOTE = (
    "Another process was on the GPU, so the time and power may be too high. Run again when it is idle, "
    "or pass --static."
)


def measure_source(request: LaunchRequest, *, counters: bool = False) -> list[Profile]:
    """Time, power and counts of each kernel that the request names. Needs no root, and changes no setting.

    The counts are the interpreter's, or with `counters` Nsight Compute's, which takes seconds more.
    """
    local = runnable_gpu()
    with exclusive(local, PATIENCE_S), Worker(local) as worker, ThreadPoolExecutor(1) as pool:
        worker.start()  # CUDA starts while the compiler and the interpreter load and work
        from dvfsmodel.compiler.prepare import prepare_launches
        from dvfsmodel.compiler.program.sampling import merged
        from dvfsmodel.device.counters import LaunchCounter, from_source
        from dvfsmodel.emulator.emulate import emulate

        launches = prepare_launches(request, local.gpu, newest_cuda=newest_cuda(local))
        ready, not_run = _runnable(launches, local)
        counting = pool.map(from_source, [] if counters else ready.values(), repeat(local.gpu))
        try:
            rows, failed = _measure_all(worker, ready, local)
            counts = dict(zip(ready, counting, strict=False))
        finally:
            pool.shutdown(cancel_futures=True)
        if counters:
            worker.stop()
            counted = LaunchCounter(local, Method()).count([ready[index] for index in rows])
            counts = dict(zip(rows, (each for some in counted for each in some), strict=True))
    for index, row in rows.items():
        if counted_row := counts[index]:
            rows[index] = filled_in(row, only_counts(counted_row))
    for index, reason in (not_run | failed).items():
        launch = launches[index]
        rows[index] = _noted(emulate(launch, local.gpu), *launch.assumptions, f"Analysed, not run: {reason}")
    return merged([rows[index] for index in sorted(rows)])


def _runnable(launches: list[Launch], local: LocalGpu) -> tuple[dict[int, Launch], dict[int, str]]:
    """Those that can run, made ready, and why the others cannot."""
    from dvfsmodel.device.launches import NotRunnable, runnable

    ready, reasons = {}, {}
    for index, launch in enumerate(launches):
        try:
            ready[index] = runnable(launch, local.gpu)
        except NotRunnable as reason:
            reasons[index] = str(reason)
    return ready, reasons


def _measure_all(
    worker: Worker, launches: dict[int, Launch], local: LocalGpu
) -> tuple[dict[int, Profile], dict[int, str]]:
    """The rows, and what went wrong with launches from `main`, whose inputs may be guesses."""
    rows: dict[int, Profile] = {}
    failures = {}

    def measure(index: int, energy: bool) -> None:
        launch = launches[index]
        try:
            row = describe(worker.measure(launch, Method(energy=energy)), launch, local.gpu)
        except KernelFailure as failure:
            if launch.launch_from != "main":
                advice = [str(failure), *launch.assumptions, "--static analyses the file without running it."]
                raise DvfsError("\n".join(advice)) from failure
            failures[index] = str(failure)
        else:
            rows[index] = (
                _noted(row, SHARED_GPU_NOTE) if OTHER_PROCESS in (row.throttle_reasons or "") else row
            )

    are_few = len(launches) <= MOST_WITH_POWER
    for index in launches:
        measure(index, energy=are_few)
    if not are_few:
        longest = sorted(rows, key=lambda index: -(rows[index].time_ms or 0) * rows[index].launches)
        for index in longest[:MOST_WITH_POWER]:
            measure(index, energy=True)
    return rows, failures


def _noted(profile: Profile, *notes: str) -> Profile:
    return replace(profile, notes=tuple(dict.fromkeys(profile.notes + notes)))
