"""The counters and sensor readings in a folder that record.py wrote."""

import json

import pandas as pd

SENSOR_LAG_S = 0.05
_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
# Column: its metric, and the factor to Profile's unit.
_COUNTERS = {
    "time_ms": ("gpu__time_duration.sum", 1e-6),
    "core_mhz": ("gpc__cycles_elapsed.avg.per_second", 1e-6),
    "cycles": ("gpc__cycles_elapsed.max", 1),
    "active_cycles": ("sm__cycles_active.avg", 1),
    "dram_read_bytes": ("dram__bytes_read.sum", 1),
    "dram_write_bytes": ("dram__bytes_write.sum", 1),
    "l2_read_bytes": ("lts__t_sectors_srcunit_tex_op_read.sum", 32),
    "l2_write_bytes": ("lts__t_sectors_srcunit_tex_op_write.sum", 32),
    "warp_instructions": ("smsp__inst_executed.sum", 1),
    "shared_wavefronts": ("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", 1),
    "l1_wavefronts": ("l1tex__data_pipe_lsu_wavefronts.sum", 1),
    "occupancy": ("sm__warps_active.avg.pct_of_peak_sustained_active", 0.01),
    "dram_utilisation": ("gpu__dram_throughput" + _ELAPSED, 0.01),
    "tensor_utilisation": ("sm__pipe_tensor_cycles_active" + _ELAPSED, 0.01),
    "fp64_utilisation": ("sm__pipe_fp64_cycles_active" + _ELAPSED, 0.01),
}


def counters(path):
    """A row for each launch that Nsight Compute saw, with the case that made it."""
    with path.open() as lines:
        messages = [number for number, line in enumerate(lines) if line.startswith("==")]
    raw = pd.read_csv(path, skiprows=messages, dtype=str)[1:].reset_index(drop=True)
    table = pd.DataFrame(
        {
            name: factor * raw[metric].str.replace(",", "").astype(float)
            for name, (metric, factor) in _COUNTERS.items()
        }
    )
    table["case"] = raw.filter(like="Start/Stop_Range").iloc[:, 0].str.extract(r"<default domain>:([\w-]+)")
    table["name"], table["grid"] = raw["Kernel Name"], raw["Grid Size"]
    return table


def notes(folder, stage):
    return [json.loads(line) for line in (folder / f"{stage}.jsonl").read_text().splitlines()]


def settled(folder, stage):
    """Each loop's time a step, mean power and mean clock, over its second half."""
    sensors, rows = pd.read_csv(folder / "sensors.csv"), {}
    for loop in (note for note in notes(folder, stage) if "step_ms" in note):
        window = sensors[sensors.at_s.between(loop["middle_s"], loop["ended_s"])]
        # The sensor lags, so the clock must have been steady a little earlier too.
        clocks = sensors.core_mhz[sensors.at_s.between(loop["middle_s"] - SENSOR_LAG_S, loop["ended_s"])]
        drift = clocks.max() / clocks.min() - 1
        rows[loop["name"]] = {
            "time_ms": loop["step_ms"],
            "drift": drift,
            **window[["power_w", "core_mhz"]].mean(),
        }
    return pd.DataFrame(rows).T
