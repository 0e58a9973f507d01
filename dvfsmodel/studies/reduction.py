"""Five sum kernels over growing inputs: measured, checked against the CPU, and predicted from source."""

import logging
import timeit
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import dvfsmodel
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.occupancy import ceil_div
from dvfsmodel.emulator.source import profile_source
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.style import SERIES, label, tidy
from dvfsmodel.studies.bench import Bench, study_source

log = logging.getLogger(__name__)

KERNELS = ("atomic_each", "binary_tree", "non_divergent_tree", "sequential", "warp_shuffle")
CPU = "cpu"
LABELS: Mapping[str, Iterable[str]] = {"kernel": (*KERNELS, CPU)}
NUMBERS: Sequence[str] = ("elements", "time_ms")
THREADS = 256  # as in reduction.cu
FEWEST_BITS, LEAST_MOST_BITS = 10, 21
LARGEST_IN_L2_SIZES = 4
# Zeros and this many ones add up exactly in a float, in whatever order.
MOST_ONES = 1 << 23
CLEAR_DIFFERENCE = 1.2
CPU_REPEATS = 5


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    most_bits = max(LEAST_MOST_BITS, (LARGEST_IN_L2_SIZES * bench.gpu.l2_kib * 1024 // 4).bit_length())
    draws = np.random.default_rng(0).random(2**most_bits, dtype=np.float32)
    for elements in (2**bits for bits in range(FEWEST_BITS, most_bits + 1)):
        values = (draws[:elements] < min(0.5, MOST_ONES / elements)).astype(np.float32)
        expected = float(values.sum())
        cpu_s = min(timeit.repeat(values.sum, number=1, repeat=CPU_REPEATS))
        yield {"elements": elements, "kernel": CPU, "sum": expected, "time_ms": 1000 * cpu_s}
        for name in KERNELS:
            request = launch_request(name, elements)
            kernel = bench.load(
                replace(request, args={**request.args, "values": values, "total": np.zeros(1, np.float32)})
            )
            kernel.run()
            if (total := float(kernel.read("total")[0])) != expected:
                raise DvfsError(
                    f"{name} summed {elements:,} elements to {total:.0f}, and the CPU to {expected:.0f}. "
                    "Check the GPU for memory errors with `nvidia-smi -q -d ECC`."
                )
            timing = bench.timer.time(kernel.enqueue)
            yield {
                "elements": elements,
                "kernel": name,
                "sum": total,
                "time_ms": timing.time_ms,
                "time_ci_ms": timing.ci_ms,
                "core_mhz": timing.core_mhz,
            }


def launch_request(kernel: str, elements: int) -> LaunchRequest:
    return LaunchRequest(
        path=study_source("reduction"),
        kernel=kernel,
        grid=(ceil_div(elements, THREADS), 1, 1),
        block=(THREADS, 1, 1),
        args={"n": elements},
        buffer_bytes={"values": 4 * elements, "total": 4},
    )


def results(table: pd.DataFrame) -> pd.DataFrame:
    """With `predicted_ms`, which today's model gives from the source alone."""
    try:
        model = dvfsmodel.load(table["gpu"].iloc[0])
    except DvfsError as error:
        log.warning("Nothing is predicted. %s", error)
        return table.assign(predicted_ms=np.nan)

    def predicted_ms(kernel: str, elements: int) -> float:
        if kernel == CPU:
            return np.nan
        [profile] = profile_source(launch_request(kernel, elements), model.gpu)
        return float(model.curve(profile).time_ms(*model.gpu.default_clocks))

    log.info("Predicting each kernel from its source; the table has these times in brackets.")
    table = table.assign(predicted_ms=list(map(predicted_ms, table["kernel"], table["elements"])))
    pairs = ranked_pairs(table)
    log.info(
        "Of the %d pairs of kernels that differ by more than 20%%, the prediction ranks %d correctly.",
        len(pairs),
        pairs["right"].sum(),
    )
    return table


def ranked_pairs(table: pd.DataFrame) -> pd.DataFrame:
    """Each pair of kernels that clearly differ at a size, and whether the prediction has them in order."""
    pairs = [
        (elements, fast["kernel"], slow["kernel"], fast["predicted_ms"] < slow["predicted_ms"])
        for elements, rows in table[table["kernel"] != CPU].groupby("elements")
        for fast, slow in permutations(rows.to_dict("records"), 2)
        if slow["time_ms"] > CLEAR_DIFFERENCE * fast["time_ms"]
    ]
    return pd.DataFrame(pairs, columns=["elements", "faster", "slower", "right"])


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each size: microseconds measured, and predicted in brackets."""
    cells = [
        _microseconds(measured) + ("" if np.isnan(predicted) else f" ({_microseconds(predicted)})")
        for measured, predicted in zip(table["time_ms"], table["predicted_ms"], strict=True)
    ]
    wide = table.assign(cell=cells).pivot(index="elements", columns="kernel", values="cell")
    return wide[[*KERNELS, CPU]].add_suffix("_us").reset_index()


def _microseconds(time_ms: float) -> str:
    return np.format_float_positional(1000 * time_ms, precision=3, fractional=False, trim="-")


def plot(table: pd.DataFrame, axis: Axes) -> None:
    for colour, name in zip(SERIES, (*KERNELS, CPU), strict=True):
        rows = table[table["kernel"] == name]
        words = "NumPy on the CPU" if name == CPU else name
        axis.plot(rows["elements"], 1000 * rows["time_ms"], ".-", color=colour, label=words)
        axis.plot(rows["elements"], 1000 * rows["predicted_ms"], "--", color=colour, linewidth=1)
    axis.plot([], [], "k--", linewidth=1, label="predicted from source")
    axis.set(xscale="log", yscale="log", xlabel="Elements", ylabel="Time (µs)")
    axis.set_title(f"Five ways to sum floats on {label(table['gpu'].iloc[0])}", loc="left")
    axis.legend(fontsize="small")
    tidy(axis)
