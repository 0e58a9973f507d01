"""Setting aside the rows that must not bend a curve, for training and prediction alike."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress, count
from operator import attrgetter
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.model.power.limit import rated_limit_w
from dvfsmodel.model.power.running import with_caps
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

# The most that time grows: as these powers of 1 / memory clock and 1 / power limit, and by scatter, in log.
STEEPEST_MEM_EXPONENT, STEEPEST_LIMIT_EXPONENT, SCATTER = 1.3, 6, 0.07
GROSS = 0.4  # in log time: two rows this much further apart are not of one workload
MOST_NOTES = 10
PAIRS_AT_ONCE = 1 << 16
# These leave a row good at the clock that it ran at. Collected tables and nvidia-smi spell them differently.
_HARMLESS = re.compile(
    r"(sw.)?power.?(cap|limit)|clock_not_reached|(gpu.)?idle|(applications?.)?clocks?.setting|sync.boost"
    r"|not.active|none|0x0*[0-7]\b|\b0\b|\W|_",
    re.IGNORECASE,
)
_OF_A_RUN = ("time", "power", "requested", "core", "mem", "ipc", "eligible", "sm_activity")
_OF_A_LAUNCH = [
    name for name in NUMERIC_FIELDS if not name.startswith(_OF_A_RUN) and "utilisation" not in name
]


def sound_profiles(
    profiles: Sequence[Profile] | Columns, gpu: Gpu, *, drop_unsound: bool = False
) -> tuple[list[Profile], list[str]]:
    """Without rows marked as disturbed, or that no clock can explain, and a note for each such row.

    A workload with no row to believe is refused, or with `drop_unsound` left out.
    """
    columns = profiles if isinstance(profiles, Columns) else Columns(profiles)
    sound: list[Profile | None] = list(columns.profiles)
    notes: list[str] = []
    for index in _suspects(columns, gpu):
        try:
            sound[index] = _without_inexplicable(
                _without_disturbed(columns.profiles[index], notes), gpu, notes
            )
        except DvfsError as error:
            if not drop_unsound:
                raise
            sound[index] = None
            notes.append(f"{error} Until then it is left out.")
    return list(filter(None, sound)), notes


def with_known_clocks(workloads: Sequence[Profile], gpu: Gpu) -> list[Profile]:
    """Each with only the rows that no power limit can have held under the clock that they state."""
    marked = (with_caps(workload, gpu, rated_limit_w(gpu)) for workload in workloads)
    known = ((each, [row for row in each.rows if not row.core_is_cap]) for each in marked)
    return [_with_only(workload, rows) for workload, rows in known if rows]


def log_notes(log: logging.Logger, notes: Sequence[str]) -> None:
    for note in notes[:MOST_NOTES]:
        log.warning("%s", note)
    if len(notes) > MOST_NOTES:
        log.warning("%d more rows are set aside likewise.", len(notes) - MOST_NOTES)


@cache
def is_disturbed(throttle_reasons: str | None) -> bool:
    return bool(throttle_reasons and _HARMLESS.sub("", throttle_reasons))


def _suspects(columns: Columns, gpu: Gpu) -> list[int]:
    """The profiles with a mark or a quarrel, found in arrays: a table may have 100,000 sound ones."""
    counts, rows = columns.every_row
    marked = list(compress(count(), map(attrgetter("throttle_reasons"), rows.profiles)))
    if rows is columns:
        return marked
    firsts, is_suspect, logs = counts.cumsum() - counts, np.zeros(len(counts), dtype=bool), _logs(rows, gpu)
    is_suspect[firsts.searchsorted(marked, "right") - 1] = True
    for size in np.unique(counts[counts > 1]):
        alike = np.flatnonzero(counts == size)
        for batch in np.array_split(alike, len(alike) * size**2 // PAIRS_AT_ONCE + 1):
            excess = _excess(logs.take(firsts[batch] + np.arange(size)[:, None], axis=1))
            is_suspect[batch] |= (excess > 0).any(axis=(0, 1))
    return np.flatnonzero(is_suspect).tolist()


def _without_disturbed(profile: Profile, notes: list[str]) -> Profile:
    marked = [row for row in profile.rows if is_disturbed(row.throttle_reasons)]
    if not marked:
        return profile
    if len(marked) == len(profile.rows):
        raise DvfsError(
            f"{_place(profile)} is marked {profile.throttle_reasons}, and it has no undisturbed timing. "
            "Measure it again, or empty that cell to use the row as it is."
        )
    notes += [f"{_place(row)} is marked {row.throttle_reasons}, so that row is set aside." for row in marked]
    return _with_only(profile, [row for row in profile.rows if not is_disturbed(row.throttle_reasons)])


def _without_inexplicable(profile: Profile, gpu: Gpu, notes: list[str]) -> Profile:
    """Where a row is slower than another by more than their settings can explain, one of the two goes.

    It is the one in more such quarrels, such as a row whose clock never moved, or else the slower one. Of the
    last two rows neither can be blamed.
    """
    rows = profile.rows
    excess = _excess(_logs(Columns(rows), gpu))
    too_slow, kept = excess > 0, np.ones(len(rows), dtype=bool)
    while too_slow.any() and kept.sum() > 2:
        worst = int((1.01 * too_slow.sum(axis=1) + too_slow.sum(axis=0)).argmax())
        other = int(np.where(kept, np.fmax(np.fmax(excess[worst], excess[:, worst]), 0), 0).argmax())
        notes.append(f"{_quarrel(rows[worst], rows[other])} The first of these rows is set aside.")
        kept[worst] = too_slow[worst] = too_slow[:, worst] = False
    if (gross := np.argwhere(too_slow & (excess > GROSS))).size:
        raise DvfsError(
            f"{_quarrel(*(rows[at] for at in sorted(gross[0])))} Correct the time or its unit, or, "
            "if these are two workloads, give them different names."
        )
    return _with_only(profile, [row for row, is_kept in zip(rows, kept, strict=True) if is_kept])


def _logs(rows: Columns, gpu: Gpu) -> Any:
    """Of the time, both clocks and the limit; and 1 where the limit may have lowered the clock."""
    settings = (
        first_known(rows.core_mhz, gpu.top_core_mhz),
        first_known(rows.mem_mhz, gpu.default_mem_mhz),
        first_known(rows.power_limit_w, gpu.power_limit_w or np.nan),
    )
    is_cap = (rows.core_is_cap > 0) | np.isnan(rows.core_mhz)
    return np.array([*np.log([rows.time_ms, *settings]), is_cap], dtype=np.float32)


def _excess(logs: Any) -> Floats:
    """From (5, rows, ...), how much slower each row is than each other one allows, as (rows, rows, ...)."""
    time, core, mem, limit = logs[:4, None] - logs[:4, :, None]
    by_limit = STEEPEST_LIMIT_EXPONENT * np.fmax(limit, 0) * logs[4, :, None]
    return np.asarray(
        -time - np.maximum(np.maximum(core, STEEPEST_MEM_EXPONENT * mem), 0) - by_limit - SCATTER
    )


def _with_only(profile: Profile, rows: Sequence[Profile]) -> Profile:
    """A row that takes the first one's place inherits its counts, which no clock changes."""
    first, *others = rows
    if first is not profile:
        counts = {name: getattr(profile, name) for name in _OF_A_LAUNCH if getattr(first, name) is None}
        first = replace(first, **counts, launches=profile.launches, notes=profile.notes)
    return replace(first, other_clocks=tuple(others))


def _place(row: Profile) -> str:
    return f"{row.origin}: '{row.kernel}'" if row.origin else f"'{row.kernel}'"


def _quarrel(row: Profile, other: Profile) -> str:
    def timing(each: Profile) -> str:
        clocks = f" at {each.core_mhz:g}/{each.mem_mhz:g} MHz" if each.core_mhz and each.mem_mhz else ""
        return f"{each.time_ms:g} ms{clocks}" + (
            f" under {each.power_limit_w:g} W" if each.power_limit_w else ""
        )

    where = f" ({other.origin})" if other.origin else ""
    return f"{_place(row)} took {timing(row)}, which no clock explains beside {timing(other)}{where}."
