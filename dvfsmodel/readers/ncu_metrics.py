"""Nsight Compute's metrics in Profile's terms: the one place that knows their names."""

from functools import lru_cache

import numpy as np

from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, SECTOR_BYTES, WARP_THREADS
from dvfsmodel.readers.rows import NamedColumns

SCHEDULERS = 4  # in an SM, on every card that Nsight Compute supports
_ELAPSED, _ACTIVE = ".avg.pct_of_peak_sustained_elapsed", ".avg.pct_of_peak_sustained_active"
_THREADS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
_GLOBAL = "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum"
_SHARED = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum"
_OPERATIONS = [precision + operation for precision in "fdh" for operation in ("add", "mul", "fma")]


def _executed(operation: str) -> tuple[str, str]:
    """Two counts of one thing. The first shares a pass with the FLOP counts, and the second takes its own."""
    return f"smsp__sass_inst_executed_op_{operation}.sum", f"smsp__inst_executed_op_{operation}.sum"


# Quantity: its base unit, the metric to ask for, and the other metrics and section labels that give it.
# These come from hardware counters or the driver, and take one pass on an H100.
_QUICK = {
    "time_ms": (
        "ns",
        "gpu__time_duration.sum",
        "gpu__time_duration.avg",
        "Duration",
        "gpu__time_active.sum",
        "gpu__time_active.avg",
    ),
    "core_mhz": (
        "hz",
        "gpc__cycles_elapsed.avg.per_second",
        "sm__cycles_elapsed.avg.per_second",
        "SM Frequency",
    ),
    "mem_mhz": ("hz", "dram__cycles_elapsed.avg.per_second", "DRAM Frequency", "Memory Frequency"),
    "sms": ("", "device__attribute_multiprocessor_count", "launch__sm_count", "# SMs"),
    "registers": ("", "launch__registers_per_thread", "Registers Per Thread"),
    "static_shared": ("byte", "launch__shared_mem_per_block_static", "Static Shared Memory Per Block"),
    "dynamic_shared": ("byte", "launch__shared_mem_per_block_dynamic", "Dynamic Shared Memory Per Block"),
    "occupancy_limit": ("%", "sm__maximum_warps_per_active_cycle_pct", "Theoretical Occupancy"),
    "occupancy": ("%", "sm__warps_active" + _ACTIVE, "Achieved Occupancy"),
    "active_cycles": ("", "sm__cycles_active.avg", "SM Active Cycles"),
    "elapsed_cycles": (
        "",
        "gpc__cycles_elapsed.max",
        "Elapsed Cycles",
        "gpc__cycles_elapsed.avg",
        "sm__cycles_elapsed.avg",
    ),
    "warp_instructions": (
        "",
        "smsp__inst_executed.sum",
        "sm__inst_executed.sum",
        "Executed Instructions",
        "inst_executed",
    ),
    "ipc": ("", "sm__inst_executed.avg.per_cycle_active", "Executed Ipc Active"),
    "scheduler_eligible": ("", "smsp__warps_eligible.avg.per_cycle_active", "Eligible Warps Per Scheduler"),
    "dram_read_bytes": ("byte", "dram__bytes_read.sum", "dram__bytes_op_read.sum"),
    "dram_write_bytes": ("byte", "dram__bytes_write.sum", "dram__bytes_op_write.sum"),
    "dram_bytes": ("byte", "dram__bytes.sum"),
    "l2_read_sectors": ("", "lts__t_sectors_srcunit_tex_op_read.sum", "lts__t_sectors_op_read.sum"),
    "l2_write_sectors": ("", "lts__t_sectors_srcunit_tex_op_write.sum", "lts__t_sectors_op_write.sum"),
    "dram_utilisation": (
        "%",
        "gpu__dram_throughput" + _ELAPSED,
        "dram__throughput" + _ELAPSED,
        "DRAM Throughput",
        "SOL DRAM",
    ),
}
_THOROUGH = {
    "active_threads": (
        "",
        "smsp__thread_inst_executed_per_inst_executed.ratio",
        "Avg. Active Threads Per Warp",
    ),
    "global_load_sectors": ("", _GLOBAL.format("ld")),
    "global_store_sectors": ("", _GLOBAL.format("st")),
    "atomic_sectors": ("", _GLOBAL.format("atom")),
    "reduction_sectors": ("", _GLOBAL.format("red")),
    "shared_load_wavefronts": ("", _SHARED.format("ld")),
    "shared_store_wavefronts": ("", _SHARED.format("st")),
    "global_load_instructions": ("", *_executed("global_ld")),
    "global_store_instructions": ("", *_executed("global_st")),
    "shared_loads": ("", *_executed("shared_ld")),
    "shared_stores": ("", *_executed("shared_st")),
    "control_instructions": ("", *_executed("branch"), "Branch Instructions"),
    "special_instructions": ("", "sm__inst_executed_pipe_xu.sum", "smsp__inst_executed_pipe_xu.sum"),
    "tensor_instructions": ("", "sm__inst_executed_pipe_tensor.sum", "smsp__inst_executed_pipe_tensor.sum"),
    "integer_threads": ("", _THREADS.format("integer")),
    **{operation: ("", _THREADS.format(operation)) for operation in _OPERATIONS},
    "l2_utilisation": ("%", "lts__throughput" + _ELAPSED, "L2 Cache Throughput", "SOL L2 Cache"),
    "fp32_utilisation": ("%", "sm__pipe_fma_cycles_active" + _ELAPSED),
    "fp64_utilisation": ("%", "sm__pipe_fp64_cycles_active" + _ELAPSED),
    "tensor_utilisation": ("%", "sm__pipe_tensor_cycles_active" + _ELAPSED),
}
# Never asked for: the first two would double the passes, and the rest stand in for the above in users' files.
_ALSO_READ = {
    "sm_utilisation": (
        "%",
        "sm__throughput" + _ELAPSED,
        "Compute (SM) Throughput",
        "Compute (SM) [%]",
        "SM [%]",
    ),
    "l1_utilisation": ("%", "l1tex__throughput" + _ACTIVE, "L1/TEX Cache Throughput", "SOL L1/TEX Cache"),
    "blocks": ("", "launch__grid_size", "Grid Size"),
    "block_threads": ("", "launch__block_size", "Block Size"),
    "dram_rate": ("byte/s", "dram__bytes.sum.per_second", "Memory Throughput"),
    "dram_read_sectors": ("", "dram__sectors_read.sum"),
    "dram_write_sectors": ("", "dram__sectors_write.sum"),
    "l2_sectors": ("", "lts__t_sectors_srcunit_tex.sum"),
    "scheduler_ipc": ("", "smsp__inst_executed.avg.per_cycle_active"),
    "scheduler_cycles": ("", "smsp__cycles_elapsed.avg"),
    **{
        f"{operation}_rate": ("", _THREADS.format(operation) + ".per_cycle_elapsed")
        for operation in _OPERATIONS
    },
}
_QUANTITIES = _QUICK | _THOROUGH | _ALSO_READ

DEVICE_NAME = "device__attribute_display_name"
# For `ncu --metrics`: the few that a curve needs, and all that a Profile can hold.
QUICK_METRICS = (DEVICE_NAME, *(names[1] for names in _QUICK.values()))
METRICS = (*QUICK_METRICS, *(names[1] for names in _THOROUGH.values()))
# Every name that is read, in lower case, with its base unit.
KNOWN_METRICS = {name.lower(): unit for unit, *names in _QUANTITIES.values() for name in names}


@lru_cache(maxsize=1 << 14)
def known_metric(printed: str) -> str | None:
    """Its key in KNOWN_METRICS, or DEVICE_NAME. `Duration (gpu__time_duration.sum)` is read by its metric."""
    name = " ".join(printed.lower().split())
    if "__" in name:
        name = name.rpartition("(")[2].removesuffix(")")
    return name if name in KNOWN_METRICS or name == DEVICE_NAME else None


@np.errstate(divide="ignore", invalid="ignore")
def ncu_fields(metrics: NamedColumns) -> dict[str, Floats]:
    """Profile's fields from columns under the names of KNOWN_METRICS, already scaled."""
    got = {
        quantity: first_known(*(metrics[name.lower()] for name in names))
        for quantity, (_, *names) in _QUANTITIES.items()
    }
    threads = first_known(got["active_threads"], np.array(float(WARP_THREADS)))
    l2_write_sectors = first_known(
        got["l2_write_sectors"], np.minimum(got["l2_sectors"], got["global_store_sectors"])
    )
    read_bytes = first_known(got["dram_read_bytes"], got["dram_read_sectors"] * SECTOR_BYTES)
    write_bytes = first_known(got["dram_write_bytes"], got["dram_write_sectors"] * SECTOR_BYTES)
    fields = {name: values for name, values in got.items() if name in NUMERIC_FIELDS} | {
        "warps": got["blocks"] * np.ceil(got["block_threads"] / WARP_THREADS),
        "shared_bytes": _unrounded(got["static_shared"]) + _unrounded(got["dynamic_shared"]),
        "warp_efficiency": got["active_threads"] / WARP_THREADS,
        "sm_activity": np.minimum(got["active_cycles"] / got["elapsed_cycles"], 1),
        "ipc": first_known(
            got["ipc"],
            got["scheduler_ipc"] * SCHEDULERS,
            got["warp_instructions"] / got["sms"] / got["active_cycles"],
        ),
        "eligible_warps": got["scheduler_eligible"] * SCHEDULERS,
        "integer_instructions": got["integer_threads"] / threads,
        "shared_instructions": got["shared_loads"] + got["shared_stores"],
        "shared_wavefronts": got["shared_load_wavefronts"] + got["shared_store_wavefronts"],
        "global_atomic_sectors": got["atomic_sectors"] + got["reduction_sectors"],
        "l2_read_bytes": first_known(got["l2_read_sectors"], got["l2_sectors"] - l2_write_sectors)
        * SECTOR_BYTES,
        "l2_write_bytes": l2_write_sectors * SECTOR_BYTES,
        "dram_read_bytes": read_bytes,
        "dram_write_bytes": write_bytes,
        "dram_bytes": first_known(
            read_bytes + write_bytes, got["dram_bytes"], got["dram_rate"] * got["time_ms"]
        ),
    }
    cycles = first_known(got["scheduler_cycles"], got["elapsed_cycles"])
    for letter, precision, lanes in ("f", "fp32", 1), ("d", "fp64", 1), ("h", "fp16", 2):
        adds, products, fused = (
            first_known(got[letter + operation], (got[f"{letter}{operation}_rate"] * cycles).round())
            for operation in ("add", "mul", "fma")
        )
        fields[f"{precision}_flops"] = lanes * (adds + products + 2 * fused)
        fields[f"{precision}_instructions"] = (adds + products + fused) / threads
    return fields


def _unrounded(shared_bytes: Floats) -> Floats:
    """4,096 bytes print as 4.10 Kbyte."""
    printed, aligned = shared_bytes.round(), (shared_bytes / 128).round() * 128
    return np.where((printed >= 1000) & (aligned.round(-1) == printed), aligned, printed)
