"""Refusing, with its line, a row of measurements that cannot be true."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.rows import Counters, Row, make_rows, whole_numbers
from dvfsmodel.readers.sheet import Sheet

PLAUSIBLE_MHZ = (50, 50_000)  # outside this, the clock was written in GHz, kHz or Hz
MOST_FRACTION = 2  # profilers overshoot 100% a little; past this, the value is a percentage
_FRACTIONS = ("warp_efficiency", "occupancy", "occupancy_limit", "sm_activity")
_WORK = ("warp_instructions", "dram_bytes", "dram_read_bytes", "fp32_flops", "global_load_sectors")


def checked_rows(sheet: Sheet, numbers: Mapping[str, Floats], **others: Sequence[Any]) -> list[Row]:
    """The sheet's rows, from columns under Profile's names. `kernel` is among `others`."""
    counters, kernels = Counters(numbers, len(sheet.lines)), others["kernel"]

    def refuse_any(wrong: NDArray[np.bool_], name: str, cause: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            value = "empty" if np.isnan(counters[name][row]) else f"{counters[name][row]:g}"
            sheet.refuse(row, f"{name} of {kernels[row]} is {value}. {cause}")

    def shared_with_namesake(known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        launches = list(
            zip(kernels, others.get("grid", kernels), others.get("variant", kernels), strict=True)
        )
        named = {launch for launch, has in zip(launches, known.tolist(), strict=True) if has}
        return np.array([launch in named for launch in launches])

    if not all(kernels):
        sheet.refuse(list(kernels).index(""), "the kernel's name is empty. Name it, or delete the row.")
    time_ms = counters["time_ms"]
    remedy = "A time must be above zero: correct it, or delete the row."
    refuse_any((time_ms <= 0) | np.isinf(time_ms), "time_ms", remedy)
    if (untimed := np.isnan(time_ms)).any():
        counted = np.isfinite([counters[name] for name in _WORK]).any(axis=0)
        refuse_any(untimed & (~counted | shared_with_namesake(~untimed)), "time_ms", remedy)
    for name in ("core_mhz", "mem_mhz"):
        mhz = counters[name]
        wrong = (mhz < PLAUSIBLE_MHZ[0]) | (mhz > PLAUSIBLE_MHZ[1])
        refuse_any(wrong, name, "No GPU runs at that many MHz: write the clock in MHz, as in 1380.")
        if (unknown := np.isnan(mhz)).any():
            lacking = unknown & np.isnan(counters["power_limit_w"]) & shared_with_namesake(~unknown)
            refuse_any(lacking, name, "Its other rows have it: fill it in.")
    refuse_any(counters["power_w"] <= 0, "power_w", "Correct it, or leave the cell empty.")
    launches = counters["launches"]
    refuse_any((launches < 1) | (launches % 1 > 0), "launches", "Write a whole number, at least 1.")
    for name, values in numbers.items():
        refuse_any(values < 0, name, "It cannot be negative: correct it, or leave the cell empty.")
        if name in _FRACTIONS or name.endswith("_utilisation"):
            refuse_any(values > MOST_FRACTION, name, "Write it as a fraction from 0 to 1, or with a % sign.")
    floats = {name: values for name, values in numbers.items() if name != "launches"}
    return make_rows(floats, **others, launches=whole_numbers(launches, 1), line=sheet.lines)
