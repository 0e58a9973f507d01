"""How well whole networks are predicted from their traces alone. None of them trained any model.

    python benchmarks/trace_accuracy.py [--each] [PART...]

The parts are utilisation, wall, power, h200 and a100. The last needs `dvfsmodel data fetch`.
Every trace is one step of a network on an H100: see benchmarks/traces/.
"""

import argparse
import logging
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dvfsmodel
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.datasets.public import public_files
from dvfsmodel.model.library.features import features
from dvfsmodel.training.library_kernels import VIEWS, fit_library_kernels, in_view, measured_kernels

RECORDED = Path(__file__).parent / "traces" / "recorded"
TRUTH = pd.read_csv(RECORDED / "networks.csv", index_col="network")
BUSY = 0.9  # of its time without the profiler, for a network that keeps the GPU busy
HELD_MHZ = 1950  # under this, the power limit held it back


def programs(folder, mode, gpu):
    """Each network with a trace of that mode, as a program on that card."""
    model = dvfsmodel.load(gpu)
    for name in TRUTH.index:
        if (path := folder / f"{name}.{mode}.json").exists():
            profiles = dvfsmodel.profile(path)
            yield name, profiles[0].timeline, model.curves(profiles).whole_program(), model.gpu.default_clocks


def miss(predicted, measured):
    return 100 * (predicted / measured - 1)


def utilisation(folder):
    """Mean absolute error in points against Nsight Compute, weighted by time within each network."""
    profiles, measured = measured_kernels(RECORDED / "network-kernels.csv.gz")
    times = pd.Series([each.time_ms for each in profiles], [each.origin for each in profiles])
    weights = times / times.groupby(level=0).transform("sum")
    gpu = get_gpu("h100")
    for algo in "gbdt", "svr":
        learner = fit_library_kernels(algo)
        for view in VIEWS:
            predicted = learner.predict(features(in_view(profiles, view), gpu), gpu)
            points = {
                unit: 100 * weights * abs(predicted[unit] - measured[unit]) for unit in ("dram", "tensor")
            }
            yield f"{algo}, from the {view}", pd.DataFrame(points).groupby(level=0).sum()


def wall(folder):
    """Error in % of a step's time without the profiler: of the trace's own span, and of the replay."""
    misses = {"host": [], "run": []}
    for mode in "cuda", "plain", "shapes", "stacks":
        rows = {}
        for name, timeline, _, _ in programs(folder, mode, "h100"):
            replayed_ms, true_ms = (
                float(timeline.wall_ms(np.ones_like(timeline.busy_ms))),
                TRUTH.time_ms[name],
            )
            misses["run" if timeline.busy_ms.sum() > BUSY * true_ms else "host"].append(
                np.log(true_ms / replayed_ms)
            )
            if timeline.busy_ms.sum() < BUSY * (span_ms := _span_ms(folder / f"{name}.{mode}.json")):
                rows[name] = {"traced": span_ms, "replayed": replayed_ms}
        table = pd.DataFrame(rows).T
        yield f"{mode}, where the trace has gaps", miss(table, TRUTH.time_ms[table.index].to_numpy()[:, None])
    for name, own in misses.items():
        print(f"  {name} error: nine in ten of {len(own)} are within {np.quantile(np.abs(own), 0.9):.3f}")


def _span_ms(path):
    events = pd.DataFrame(pd.read_json(path, typ="series")["traceEvents"]).query("cat == 'kernel'")
    return ((events.ts + events.dur).max() - events.ts.min()) / 1e3


def power(folder):
    """Error in % of the settled power, clock and time a step."""
    for mode in "shapes", "plain":
        rows = {}
        for name, timeline, program, clocks in programs(folder, mode, "h100"):
            at, truth = program.predict(*clocks), TRUTH.loc[name]
            rows[name] = {
                "power": miss(at.power_w, truth.power_w),
                "clock": miss(at.running_core_mhz, truth.core_mhz),
                "time": miss(at.time_ms, truth.time_ms),
                "power covered": 100 * (at.power_low_w <= truth.power_w <= at.power_high_w),
                "time covered": 100 * (at.time_low_ms <= truth.time_ms <= at.time_high_ms),
                "is_busy": timeline.busy_ms.sum() > BUSY * truth.time_ms,
            }
        table = pd.DataFrame(rows).T.astype(float)
        is_busy = table.pop("is_busy") > 0
        yield f"{mode}, busy", table[is_busy]
        yield f"{mode}, of those held by the limit", table[TRUTH.core_mhz[table.index] < HELD_MHZ]
        yield f"{mode}, waiting for the host", table[~is_busy]


def h200(folder):
    """Error in % of the kernels' total time on an H200."""
    for mode in "shapes", "plain":
        rows = {
            name: {"no change": timeline.busy_ms.sum(), "moved": program.gpu_time_ms(*clocks)}
            for name, timeline, program, clocks in programs(folder, mode, "h200")
        }
        table = pd.DataFrame(rows).T
        yield mode, miss(table, TRUTH.h200_gpu_time_ms[table.index].to_numpy()[:, None])


def a100(folder):
    """Error in % of the slowdown from the top clock in the public sweep, and of the time and power there."""
    [path] = (each for each in public_files("tidy") if each.name == "a100-pcie-transformers.csv")
    sweeps, rows = dict(list(pd.read_csv(path).groupby("kernel"))), {}
    for name, _, program, clocks in programs(folder, "shapes", "a100-pcie-40gb"):
        if name in sweeps:
            sweep = sweeps[name].sort_values("requested_core_mhz")
            cores, measured_ms = sweep.requested_core_mhz.to_numpy(float), sweep.time_ms.to_numpy()
            predicted_ms = program.time_ms(cores, clocks.mem_mhz)
            measured = (measured_ms / measured_ms[-1])[:-1]
            rows[name] = {
                "slowdown": abs(miss((predicted_ms / predicted_ms[-1])[:-1], measured)).mean(),
                "time ∝ 1 / clock": abs(miss((cores[-1] / cores)[:-1], measured)).mean(),
                "at lowest": miss(predicted_ms[0] / predicted_ms[-1], measured[0]),
                "time": miss(predicted_ms[-1], measured_ms[-1]),
                "power": abs(miss(program.power_w(cores, clocks.mem_mhz), sweep.power_w)).mean(),
            }
    yield "all passes", pd.DataFrame(rows).T


def main():
    parts = {part.__name__: part for part in (utilisation, wall, power, h200, a100)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--each", action="store_true", help="print every network too")
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(RECORDED / "h100-traces.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        for part in map(parts.__getitem__, options.parts or parts):
            print(f"\n{part.__name__}: {part.__doc__}")
            for title, table in part(Path(folder)):
                means = ", ".join(f"{name} {value:.1f}" for name, value in table.abs().mean().items())
                print(f"  {title} ({len(table)} networks): {means}")
                if options.each:
                    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
