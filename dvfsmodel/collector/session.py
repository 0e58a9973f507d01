"""What every collection stands on: the GPU and the table to itself, and settings that come back."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from dvfsmodel.collector.last import remember_collection
from dvfsmodel.collector.plan import Plan
from dvfsmodel.collector.settings import without_memory_axis
from dvfsmodel.collector.table import GrowingTable, open_table
from dvfsmodel.collector.workloads import short_hash
from dvfsmodel.device.changes import describe_left_behind, left_behind, signs_of_locks
from dvfsmodel.device.control import Control, MemoryLockRefused, ban
from dvfsmodel.device.local import LocalGpu, has_cupy
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import BOOST_SPREAD, NOT_REACHED, OTHER_PROCESS, Setting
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


@dataclass(frozen=True, kw_only=True)
class Collection:
    path: Path
    rows: int
    new_rows: int
    failures: int = 0


class Session:
    def __init__(
        self, plan: Plan, local: LocalGpu, table: GrowingTable, control: Control, worker: Worker
    ) -> None:
        self.plan, self.local, self.table, self.control, self.worker = plan, local, table, control, worker
        self.nvml = NvmlDevice(local.uuid)
        self._new_rows = 0
        self._said: set[str] = set()

    def begin(self) -> Sequence[Setting]:
        """The settings to go through. Whatever forbids them shows here, before any compiling."""
        plan = self.plan
        if plan.changes_settings and (reason := ban(self.local)):
            raise DvfsError(reason)
        card = f"device {self.local.index}, the {self.local.name} {self.local.uuid}"
        if plan.changes_settings:
            log.info("Sweeping %s.", card)
        else:
            log.info("Measuring on %s, at the clocks as found. For others, add --sweep (needs root).", card)
        self.refuse_company(self.nvml.process_count() > 0)
        if left := left_behind(self.local):
            remedy = (
                "Putting that back." if plan.changes_settings else "`dvfsmodel clocks reset` puts it back."
            )
            log.warning("%s %s", describe_left_behind(left), remedy)
            if plan.changes_settings:
                self.control.put_back(left)
        limit = Setting(power_limit_w=self.nvml.changed_power_limit_w())
        self.table.found = self.worker.found_setting() if has_cupy() else limit
        self._refuse_to_erase_locks()
        try:
            self.control.apply(min(plan.settings, key=lambda setting: setting.mem_mhz or 0))
        except MemoryLockRefused as refusal:
            log.warning("%s Going on with the core clock alone.", refusal)
            return without_memory_axis(plan.settings)
        return plan.settings

    def refuse_company(self, is_shared: bool) -> None:
        if is_shared and not self.plan.share_gpu:
            raise DvfsError(BUSY)

    def keep(self, launch_id: str, row: Profile) -> None:
        self.refuse_company(OTHER_PROCESS in (row.throttle_reasons or ""))
        if self._is_at_full_boost(row):
            row = replace(row, throttle_reasons=None)
        self.table.add(launch_id, row)
        self._new_rows += 1
        if self._new_rows == 1:
            remember_collection(self.plan.output if self.plan.shard else self.plan.table_path)
        for note in row.notes:
            self._say_once(f"{row.kernel}: {note}")
        if row.throttle_reasons:
            setting = Setting(row.requested_core_mhz, row.requested_mem_mhz, row.power_limit_w)
            self._say_once(
                f"Some rows at {setting} are marked {row.throttle_reasons}; each has the clock it ran at."
            )

    def result(self, failures: int = 0) -> Collection:
        return Collection(
            path=self.table.path, rows=len(self.table), new_rows=self._new_rows, failures=failures
        )

    def _refuse_to_erase_locks(self) -> None:
        """Undoing our own lock would erase an earlier one, which cannot be read and so not be put back."""
        ours = {what for setting in self.plan.settings for what in self.control.changes_for(setting)}
        for what, sign in signs_of_locks(self.local, self.table.found).items():
            if what in ours and not self.plan.erase_locks:
                raise DvfsError(
                    f"Someone else's {what} seems to be in force on this GPU: {sign}. A sweep would erase "
                    "it. Ask whoever set it, or pass --erase-locks."
                )

    def _is_at_full_boost(self, row: Profile) -> bool:
        """A GeForce card lists clocks that it never reaches. Asked for one, it runs at its own top."""
        gpu = self.local.gpu
        if row.throttle_reasons != NOT_REACHED or not gpu.listed_max_core_mhz:
            return False
        return (
            (1 - BOOST_SPREAD) * max(gpu.core_clocks_mhz)
            <= (row.core_mhz or 0)
            < (row.requested_core_mhz or 0)
        )

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s", text)


@contextmanager
def open_session(plan: Plan, local: LocalGpu) -> Iterator[Session]:
    """Whatever ends it, the settings go back."""
    # A shard may go on with any card of the same model, as a requeued job seldom gets the same one.
    any_of = local.gpu.name if plan.shard else None
    try:
        with (
            exclusive(local) as lock,
            open_table(plan.table_path, short_hash(local.uuid), anew=plan.force, any_card_of=any_of) as table,
            Control(local, lock) as control,
            Worker(local) as worker,
        ):
            yield Session(plan, local, table, control, worker)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DvfsError(
            f"The disk is full ({error.strerror}). The rows so far are in {plan.table_path}: make room, "
            "and run the same command to go on."
        ) from error
