"""The operators' power as a measurements table: python benchmarks/traces/tabulate_power.py FOLDER"""

import sys
from pathlib import Path

from recordings import counters, settled

from dvfsmodel.catalogue.lookup import get_gpu

MOST_DRIFT = 0.08  # of the clock, while the power limit was still hunting
LEAST_BUSY = 0.85  # under this, the loop waited for the host
COUNTS = [
    *("warp_instructions", "shared_wavefronts"),
    *("l2_read_bytes", "l2_write_bytes", "dram_read_bytes", "dram_write_bytes"),
]


def main(folder):
    gpu, launches = get_gpu("h100"), counters(folder / "operator-counters.csv")
    table = settled(folder, "operators").rename_axis("kernel")
    for unit in "tensor_utilisation", "fp64_utilisation", "occupancy":
        launches[unit] *= launches.cycles
    sums = launches.groupby("case").sum(numeric_only=True).loc[table.index]
    cycles = 1e3 * table.time_ms * table.core_mhz
    table = table.assign(gpu=gpu.name, mem_mhz=gpu.default_mem_mhz, core_mhz=table.core_mhz.round())
    table = table.join(sums[COUNTS]).assign(
        occupancy=sums.occupancy / sums.cycles,
        sm_activity=(sums.active_cycles / cycles).clip(upper=1),
        tensor_utilisation=(sums.tensor_utilisation / cycles).clip(upper=1),
        fp64_utilisation=(sums.fp64_utilisation / cycles).clip(upper=1),
    )
    # One pass cannot count FP32 instructions, but a product's follow from its shape.
    shapes = table.index.to_series().str.extract(r"^product_fp32_[a-z]+_(\d+)_(\d+)_(\d+)").astype(float)
    table["fp32_flops"] = 2 * shapes.prod(axis=1, min_count=3)
    table = table[(table.drift <= MOST_DRIFT) & (sums.time_ms / table.time_ms >= LEAST_BUSY)]
    first = ["gpu", "core_mhz", "mem_mhz", "time_ms", "power_w"]
    table = table[first].join(table.drop(columns=[*first, "drift"])).sort_index()
    table.to_csv(Path(__file__).parents[2] / "data/h100/operators.csv", float_format="%.6g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
