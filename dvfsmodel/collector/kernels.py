"""Measuring kernels at each setting of a plan."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from dvfsmodel.collector.plan import COMPILE_S, Plan
from dvfsmodel.collector.session import Collection, OnProgress, Session, open_session
from dvfsmodel.collector.workloads import check_all_found, launch_id, prepare_all
from dvfsmodel.compiler.launch import Launch, LaunchRequest
from dvfsmodel.device.counters import LaunchCounter
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.options import Counts, KernelFailure, Setting, UnsteadyClock
from dvfsmodel.device.power import has_power_sensor
from dvfsmodel.device.rows import describe, only_counts
from dvfsmodel.device.user import give_to_caller
from dvfsmodel.errors import DvfsError

log = logging.getLogger(__name__)


def collect_kernels(
    plan: Plan, local: LocalGpu, requests: Sequence[LaunchRequest], on_progress: OnProgress = lambda *_: None
) -> Collection:
    """Measure what the table does not have yet."""
    with open_session(plan, local) as session:
        return _Run(session, requests, on_progress).finish()


def failures_path(table_path: Path) -> Path:
    return table_path.with_suffix(".failures.jsonl")


class _Run:
    def __init__(self, session: Session, requests: Sequence[LaunchRequest], on_progress: OnProgress) -> None:
        self._session, self._requests, self._on_progress = session, requests, on_progress
        self._plan, self._table, self._gpu = session.plan, session.table, session.local.gpu
        self._counter = LaunchCounter(session.local, self._plan.method)
        self._wants_power = self._plan.method.energy and has_power_sensor(session.nvml)
        self._done_s, self._left_s = 0.0, self._plan.duration_s(len(requests))
        self._launches: dict[str, Launch] = {}
        self._uncounted: set[str] = set()
        self._failures = 0

    def finish(self) -> Collection:
        settings = self._session.begin()
        self._compile()
        self._left_s = sum(len(self._to_measure(each)) * self._plan.row_s(each) for each in settings)
        self._left_s += len(self._uncounted) * self._plan.count_s
        for setting in settings:
            if (keys := self._to_measure(setting)) or self._uncounted:
                self._session.control.apply(setting)
                for key in keys:
                    self._measure(key, setting)
                self._count(setting)
        return self._session.result(self._failures)

    def _to_measure(self, setting: Setting) -> list[str]:
        return [key for key in self._launches if not self._table.has(key, setting, power=self._wants_power)]

    def _compile(self) -> None:
        refused = []
        for prepared in prepare_all(self._requests, self._session.local):
            for each in prepared:
                if isinstance(each, Launch):
                    self._launches[launch_id(each, self._plan.method.cache)] = each
                else:
                    refused.append(each)
            self._advance("Compiling", COMPILE_S)
        if refused and not self._launches:
            raise DvfsError(refused[0][1])
        if not self._plan.shard:  # another shard may have the file
            check_all_found(
                self._requests,
                [each.name for each in self._launches.values()] + [name for name, _ in refused],
            )
        self._table.resume(self._launches, [each.name for each in self._launches.values()])
        if self._plan.method.counts != Counts.none:
            self._uncounted = self._launches.keys() - self._counted()
        failures_path(self._table.path).unlink(missing_ok=True)  # each is tried again
        for kernel, cause in refused:
            self._record_failure(kernel, cause)

    def _counted(self) -> set[str]:
        is_thorough = self._plan.method.counts == Counts.all
        return self._table.launches_with("warp_efficiency" if is_thorough else "warp_instructions")

    def _measure(self, key: str, setting: Setting) -> None:
        launch = self._launches[key]
        try:
            measured = self._session.worker.measure(launch, self._plan.method, setting)
        except KernelFailure as error:
            self._record_failure(launch.name, str(error))
            del self._launches[key]
            self._uncounted.discard(key)
        except UnsteadyClock as error:
            self._record_failure(launch.name, f"{launch.name} has no row at {setting}. {error}")
        else:
            row = describe(measured, launch, self._gpu)
            if self._table.recognise(key, row):
                self._uncounted -= self._counted()
            if not self._table.has(key, setting, power=self._wants_power):
                self._session.keep(key, row)
        self._advance(f"Measuring at {setting}", self._plan.row_s(setting))

    def _count(self, setting: Setting) -> None:
        keys = [key for key in self._launches if key in self._uncounted and self._table.has(key, setting)]
        if not keys:
            return
        self._session.worker.stop()  # a card in exclusive-process mode has no room for both it and ncu
        self._advance("Counting", 0)
        for counts in self._counter.count([self._launches[key] for key in keys]):
            some, keys = keys[: len(counts)], keys[len(counts) :]
            pairs = zip(some, counts, strict=True)
            self._table.fill_in(setting, {key: only_counts(each) for key, each in pairs if each})
            self._uncounted -= set(some)
            self._advance("Counting", len(some) * self._plan.count_s)

    def _record_failure(self, kernel: str, cause: str) -> None:
        log.warning("%s", cause)
        self._failures += 1
        with failures_path(self._table.path).open("a", encoding="utf-8") as file:
            print(json.dumps({"kernel": kernel, "cause": cause}), file=file)
        give_to_caller(Path(file.name))

    def _advance(self, activity: str, planned_s: float) -> None:
        self._done_s += planned_s
        self._left_s = max(0.0, self._left_s - planned_s)
        self._on_progress(activity, self._done_s, self._left_s)
