"""Which card a file was measured on, and at which clocks."""

import logging
from collections.abc import Set
from functools import cache
from itertools import filterfalse

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.inference import MOST_MISREADING, Clues, likely_gpus, wins_over_guess
from dvfsmodel.catalogue.lookup import CLOCK_TOLERANCE, find_gpu, same_gpu, snap_clock
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.readers.rows import (
    Row,
    clock_pair,
    column,
    is_estimate,
    place,
)

log = logging.getLogger(__name__)

MOST_NAMED = 4  # of the other cards that fit
_OF_THE_CARD = ("gpu", "compute_capability", "sms")


def card_with_clocks(core_mhz: Set[float], mem_mhz: Set[float]) -> str | None:
    """The catalogue card that these clocks point to."""
    return next((gpu.name for gpu in likely_gpus(Clues.of(core_mhz, mem_mhz))), None)


def settle_card(
    rows: list[Row],
    measured_on: str | None = None,
    measured_at: ClockPair | None = None,
    expected: Gpu | None = None,
) -> None:
    """Give one file's rows their card and clocks.

    What the file says comes first, then `measured_on`, then the expected card unless the file contradicts
    it, and last a guess. A reader marks a name that is only its guess with `gpu_from`.
    """
    if measured_at:
        _apply_clocks(rows, measured_at)
    facts = [column(rows, name) for name in _OF_THE_CARD]
    is_one_card = all(len(set(values)) == 1 for values in facts)
    for card_rows in [rows] if is_one_card else grouped(rows, _card_key).values():
        name, gpu_from = _name(card_rows, measured_on, expected)
        gpu = _card(name, expected) if name else None
        for key, value in ("gpu", gpu.name if gpu else name), ("gpu_from", gpu_from):
            if card_rows[0].get(key) != value:
                for row in card_rows:
                    row[key] = value
        _settle_clocks(card_rows, gpu)


def _card(name: str, expected: Gpu | None) -> Gpu | None:
    return expected if expected and same_gpu(name, expected.name) else find_gpu(name)


def _card_key(row: Row) -> tuple[object, ...]:
    return tuple(map(row.get, _OF_THE_CARD))


def _apply_clocks(rows: list[Row], clocks: ClockPair) -> None:
    if all(None not in clock_pair(row) for row in rows):
        log.info(
            f"The input states its own clocks ({place(rows[0])}), which are used in place of --measured-at."
        )
    for row in filterfalse(is_estimate, rows):
        row.setdefault("core_mhz", float(clocks.core_mhz))
        row.setdefault("mem_mhz", float(clocks.mem_mhz))


def _name(rows: list[Row], measured_on: str | None, expected: Gpu | None) -> tuple[str | None, str | None]:
    """The card of these rows and, where that is a guess, what it was guessed from."""
    said, gpu_from = rows[0].get("gpu"), rows[0].get("gpu_from")
    if said and not gpu_from:
        return said, None
    clues = _clues(rows)
    if measured_on and gpu_from != "file name":
        gpu = _card(measured_on, expected)
        if gpu and (fact := clues.against(gpu)):
            raise DvfsError(f"{place(rows[0])} has {fact}. Name the card that it was measured on.")
        return measured_on, None
    if expected and wins_over_guess(expected, clues, gpu_from or "figures"):
        return expected.name, None
    if said:
        return said, gpu_from
    if likely := likely_gpus(clues):
        _say_which(likely)
        return likely[0].name, "figures"
    return expected.name if expected and not clues.against(expected) else None, None


def _clues(rows: list[Row]) -> Clues:
    readings = set(zip(column(rows, "mem_mhz"), column(rows, "clock_doubt"), strict=True))
    return Clues(
        frozenset(column(rows, "core_mhz")) - {None},
        frozenset((round(mhz), max(round(error or 0, 3), CLOCK_TOLERANCE)) for mhz, error in readings if mhz),
        rows[0].get("compute_capability"),
        rows[0].get("sms"),
    )


def _say_which(likely: list[Gpu]) -> None:
    taken, *others = (gpu.name for gpu in likely)
    also = f" So would {', '.join(others[:MOST_NAMED])}: name yours with --measured-on." if others else ""
    log.info(f"The input names no GPU. Taking the {taken}, which fits it.{also}")


def _settle_clocks(rows: list[Row], gpu: Gpu | None) -> None:
    are_readings = any(column(rows, "clock_doubt"))
    mems, cores = set(column(rows, "mem_mhz")), set(column(rows, "core_mhz"))
    if are_readings or any(mhz % 1 for mhz in filter(None, mems | cores)):
        _snap_readings(rows, "mem_mhz", gpu.listed_mem_clocks_mhz if gpu else ())
        _snap_readings(rows, "core_mhz", gpu.core_clocks_mhz if gpu else (), gpu)
    if gpu and gpu.clocks_from != "measurements" and None in mems:
        for row in rows:
            if "core_mhz" in row:  # nobody sets the memory clock without saying so
                row.setdefault("mem_mhz", float(gpu.default_mem_mhz))


def _snap_readings(rows: list[Row], name: str, supported: tuple[float, ...], gpu: Gpu | None = None) -> None:
    """A profiler's reading or a clock with a fraction stands for a supported one. Others are as given."""
    usual = gpu and gpu.default_core_mhz
    top = gpu.top_core_mhz if gpu else max(supported, default=None)

    @cache
    def settled(mhz: float, error: float | None) -> float:
        if error is None:
            return float(snap_clock(mhz, supported)) if supported and not mhz.is_integer() else mhz
        if top and 1 < mhz / top <= MOST_MISREADING:
            return float(top)
        near = [clock for clock in supported if abs(mhz / clock - 1) <= error]
        # Elsewhere, three digits are all that some forms of a report print.
        return float(
            min(near, key=lambda clock: (clock != usual, abs(clock - mhz))) if near else f"{mhz:.3g}"
        )

    for row in rows:
        if name in row:
            row[name] = settled(row[name], row.get("clock_doubt"))
