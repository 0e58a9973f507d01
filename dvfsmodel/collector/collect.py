"""Carrying out a Plan."""

import errno
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from dvfsmodel.collector.last import remember_collection
from dvfsmodel.collector.plan import COMPILE_S, Plan
from dvfsmodel.collector.settings import core_axis
from dvfsmodel.collector.table import GrowingTable, open_table
from dvfsmodel.collector.workloads import launch_id, prepare_all, short_hash
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.device.control import ClockControl, MemoryLockRefused
from dvfsmodel.device.counters import Counter
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import OTHER_PROCESS, KernelFailure, Setting, UnsteadyClock
from dvfsmodel.device.rows import describe, only_counts
from dvfsmodel.device.worker import Worker
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

log = logging.getLogger(__name__)

# Hears what is going on, and the planned seconds of work that are done and that are left.
OnProgress = Callable[[str, float, float], None]

BUSY = (
    "Another process is on the GPU, and would spoil times and energy. Run the same command again when it "
    "is gone, or pass --share-gpu to go on and have such rows marked."
)


@dataclass(frozen=True)
class Failure:
    kernel: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class Collection:
    path: Path
    rows: int
    new_rows: int
    failures: tuple[Failure, ...]


def collect(plan: Plan, on_progress: OnProgress = lambda *_: None) -> Collection:
    """Measure what the table does not have yet. Whatever ends this, the clocks go back."""
    try:
        with (
            exclusive(plan.local) as lock,
            open_table(plan.table_path, short_hash(plan.local.uuid)) as table,
            ClockControl(plan.local, lock) as control,
            Worker(plan.local) as worker,
        ):
            if not plan.share_gpu and NvmlDevice(plan.local.uuid).process_count():
                raise DvfsError(BUSY)
            return _Run(plan, table, control, worker, on_progress).finish()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DvfsError(
            f"The disk is full ({error.strerror}). The rows so far are in {plan.table_path}: make room, "
            "and run the same command to go on."
        ) from error


def failures_path(table_path: Path) -> Path:
    return table_path.with_suffix(".failures.jsonl")


class _Run:
    def __init__(
        self, plan: Plan, table: GrowingTable, control: ClockControl, worker: Worker, on_progress: OnProgress
    ) -> None:
        self._plan, self._table, self._control, self._worker = plan, table, control, worker
        self._counter = Counter(plan.local, plan.method)
        self._on_progress = on_progress
        self._done_s, self._left_s = 0.0, plan.duration_s
        self._rows_before = len(table)
        self._launches: dict[str, Launch] = {}
        self._uncounted: set[str] = set()
        self._failures: list[Failure] = []
        self._said: set[str] = set()

    def finish(self) -> Collection:
        clocks = self._try_clocks(self._plan.clocks)
        self._worker.start()
        self._compile()
        rows_to_do = sum(not self._table.has(key, request) for key in self._launches for request in clocks)
        self._left_s = rows_to_do * self._plan.row_s + len(self._uncounted) * self._plan.count_s
        for request in clocks:
            to_time = [key for key in self._launches if not self._table.has(key, request)]
            if to_time or self._uncounted:
                self._control.set(request)
                for key in to_time:
                    self._measure(key, request)
                self._count(request)
        if not self._table:
            self._table.path.unlink()
        rows, failures = len(self._table), tuple(self._failures)
        return Collection(
            path=self._table.path, rows=rows, new_rows=rows - self._rows_before, failures=failures
        )

    def _try_clocks(self, clocks: Sequence[Setting]) -> Sequence[Setting]:
        """Before any compiling, so that a refusal comes at once."""
        try:
            self._control.set(clocks[0])
        except MemoryLockRefused as refusal:
            log.warning("%s Going on with the core clock alone.", refusal)
            return core_axis(clocks)
        return clocks

    def _compile(self) -> None:
        refused = []
        for prepared in prepare_all(self._plan.own_requests, self._plan.local.gpu):
            for each in prepared:
                if isinstance(each, Launch):
                    self._launches[launch_id(each, self._plan.method.cache)] = each
                else:
                    refused.append(Failure(*each))
            self._advance("Compiling", COMPILE_S)
        if refused and not self._launches:
            raise DvfsError(refused[0].cause)
        self._table.resume(self._launches)
        if self._table:
            log.info("Resuming %s, which has %d rows.", self._table.path, len(self._table))
        self._uncounted = self._launches.keys() - self._table.counted() if self._plan.count_s else set()
        failures_path(self._table.path).unlink(missing_ok=True)  # each is tried again
        for failure in refused:
            self._record(failure)

    def _measure(self, key: str, request: Setting) -> None:
        launch = self._launches[key]
        try:
            row = describe(
                self._worker.measure(launch, self._plan.method, request), launch, self._plan.local.gpu
            )
        except KernelFailure as error:
            self._record(Failure(launch.name, str(error)))
            del self._launches[key]
            self._uncounted.discard(key)
        except UnsteadyClock as error:
            self._record(Failure(launch.name, f"{launch.name} has no row at {request}. {error}"))
        else:
            if OTHER_PROCESS in (row.throttle_reasons or "") and not self._plan.share_gpu:
                raise DvfsError(BUSY)
            self._table.append(key, row)
            if len(self._table) == self._rows_before + 1:
                remember_collection(self._plan.output if self._plan.shard else self._plan.table_path)
            self._remark(row, request)
        self._advance(f"Measuring at {request}", self._plan.row_s)

    def _count(self, request: Setting) -> None:
        keys = [key for key in self._launches if key in self._uncounted and self._table.has(key, request)]
        if not keys:
            return
        self._worker.stop()  # a card in exclusive-process mode has no room for both it and the profiler
        self._advance("Counting", 0)
        for counts in self._counter.count([self._launches[key] for key in keys]):
            some, keys = keys[: len(counts)], keys[len(counts) :]
            pairs = zip(some, counts, strict=True)
            self._table.fill_in(request, {key: only_counts(each) for key, each in pairs if each})
            self._uncounted -= set(some)
            self._advance("Counting", len(some) * self._plan.count_s)

    def _remark(self, row: Profile, request: Setting) -> None:
        for note in row.notes:
            self._say_once(f"{row.kernel}: {note}")
        if row.throttle_reasons:
            self._say_once(
                f"Some rows at {request} are marked {row.throttle_reasons}; each has the clock it ran at."
            )

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s", text)

    def _record(self, failure: Failure) -> None:
        log.warning("%s", failure.cause)
        self._failures.append(failure)
        with failures_path(self._table.path).open("a", encoding="utf-8") as file:
            print(json.dumps(asdict(failure)), file=file)

    def _advance(self, activity: str, planned_s: float) -> None:
        self._done_s += planned_s
        self._left_s = max(0.0, self._left_s - planned_s)
        self._on_progress(activity, self._done_s, self._left_s)
