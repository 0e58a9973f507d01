"""What has been changed on a GPU, by us or by someone else. This file only reads the GPU."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dvfsmodel.catalogue.gpu import FIRST_WITH_CORE_LOCK
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import BOOST_SPREAD, STEADY_CLOCK, Setting, is_top_memory_clock
from dvfsmodel.drafts import draft_of
from dvfsmodel.folders import home_folder

CORE_LOCK, MEMORY_LOCK = "core clock lock", "memory clock lock"
APPLICATION_CLOCKS, POWER_LIMIT = "application clocks", "power limit"


class Change(NamedTuple):
    to: Any  # MHz, watts, or a core and a memory clock
    earlier: Any = None  # a lock has none: it cannot be read back


Changes = dict[str, Change]


def parse_changes(text: str) -> Changes:
    return {what: Change(*change) for what, change in json.loads(text).items()}


def record_path(gpu_uuid: str) -> Path:
    """A reboot undoes every change, so the name has the boot in it."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return home_folder() / "changed" / f"{gpu_uuid}.{boot}.json"


def record(path: Path, changes: Changes) -> None:
    """For whoever comes next, should the collector and its watchdog both be killed."""
    with suppress(OSError):  # a full disk must not keep the settings from coming back
        if changes:
            with draft_of(path) as draft:
                draft.write_text(json.dumps(changes))
        else:
            path.unlink(missing_ok=True)


def left_behind(local: LocalGpu) -> Changes:
    """What a killed collector changed, less what is plainly no longer in force. Hold the GPU's lock."""
    try:
        changes = parse_changes(record_path(local.uuid).read_text())
    except (OSError, ValueError):
        return {}
    nvml = NvmlDevice(local.uuid)
    core_mhz, mem_mhz = nvml.clocks() or (0, 0)
    in_force: dict[str, Callable[[Any], bool]] = {
        CORE_LOCK: lambda mhz: core_mhz <= mhz * (1 + STEADY_CLOCK),
        MEMORY_LOCK: lambda mhz: mem_mhz <= mhz * (1 + STEADY_CLOCK),
        APPLICATION_CLOCKS: lambda pair: tuple(pair) == nvml.application_clocks(),
        POWER_LIMIT: lambda watts: watts == nvml.configured_power_limit_w(),
    }
    return {what: change for what, change in changes.items() if in_force[what](change.to)}


def describe_left_behind(changes: Changes) -> str:
    def amount(what: str, value: Any) -> str:
        if what == APPLICATION_CLOCKS:
            return "{:g}/{:g} MHz".format(*value)
        return f"{value:g} {'W' if what == POWER_LIMIT else 'MHz'}"

    listed = " and ".join(f"the {what} at {amount(what, change.to)}" for what, change in changes.items())
    return f"A collector that was killed left {listed}."


def signs_of_locks(local: LocalGpu, found: Setting) -> dict[str, str]:
    """Why each lock seems to be in force, given the clocks that the card ran a light load at.

    No call reads a lock back, and one above the card's application clock can pass for its own boost.
    """
    if local.gpu.compute_capability < FIRST_WITH_CORE_LOCK:
        return {}
    nvml = NvmlDevice(local.uuid)
    application = nvml.application_clocks()
    core_mhz, mem_mhz = application or local.gpu.default_clocks
    slack = STEADY_CLOCK if application else BOOST_SPREAD
    # A card that stays at its default application clock may give that as the setting.
    stays_there = application and found.core_mhz == core_mhz < max(local.gpu.core_clocks_mhz)
    signs = {}
    if found.core_mhz and found.core_mhz < core_mhz * (1 - slack) and not nvml.throttle_reasons():
        signs[CORE_LOCK] = f"it runs at {found.core_mhz:g} MHz where it would run at {core_mhz:g}"
    elif nvml.has_clock_setting() and application == nvml.default_clocks() and not stays_there:
        signs[CORE_LOCK] = "the driver says that a setting holds its clock"
    if found.mem_mhz and not is_top_memory_clock(found.mem_mhz, [mem_mhz]):
        signs[MEMORY_LOCK] = f"its memory runs at {found.mem_mhz:g} MHz where it would run at {mem_mhz:g}"
    return signs
