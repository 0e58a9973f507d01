"""nvprof's metrics in Profile's terms."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.profile import SECTOR_BYTES, WARP_THREADS
from dvfsmodel.readers.rows import NamedColumns

_SAME = {
    "achieved_occupancy": "occupancy",
    "warp_execution_efficiency": "warp_efficiency",
    "eligible_warps_per_cycle": "eligible_warps",
    "inst_executed_global_loads": "global_load_instructions",
    "inst_executed_global_stores": "global_store_instructions",
    "flop_count_sp": "fp32_flops",
    "flop_count_dp": "fp64_flops",
    "flop_count_hp": "fp16_flops",
    "gst_transactions": "global_store_sectors",
    "atomic_transactions": "global_atomic_sectors",
    "tex_cache_transactions": "texture_transactions",
}
_SECTORS = {
    "l2_read_transactions": "l2_read_bytes",
    "l2_write_transactions": "l2_write_bytes",
    "dram_read_transactions": "dram_read_bytes",
    "dram_write_transactions": "dram_write_bytes",
}
_OTHERS = """
    sm_efficiency sm_activity ipc executed_ipc inst_executed inst_per_warp inst_integer inst_fp_16 inst_fp_32
    inst_fp_64 flop_count_sp_special flop_count_sp_fma flop_count_dp_fma cf_executed
    dram_read_bytes dram_write_bytes
    gld_transactions gld_transactions_per_request gst_transactions_per_request shared_load_transactions
    shared_store_transactions shared_load_transactions_per_request shared_store_transactions_per_request
"""
NVPROF_METRICS = (*_SAME, *_SECTORS, *_OTHERS.split())


@np.errstate(divide="ignore", invalid="ignore")
def nvprof_fields(metrics: NamedColumns, gpus: Sequence[str | None]) -> dict[str, Floats]:
    """`metrics` may also hold `warps`, the number launched."""

    def by_warp(thread_instructions: Floats) -> Floats:
        efficiency = metrics["warp_execution_efficiency"]
        return thread_instructions / WARP_THREADS / np.where(efficiency > 0, efficiency, 1)

    def requests(kind: str) -> Floats:
        transactions = metrics[f"{kind}_transactions"]
        return np.where(transactions == 0, 0, transactions / metrics[f"{kind}_transactions_per_request"])

    def arithmetic(counted: str, precision: str) -> Floats:
        from_flops = metrics[f"flop_count_{precision}"] - metrics[f"flop_count_{precision}_fma"]
        return by_warp(first_known(metrics[counted], from_flops))

    fields = {field: metrics[name] for name, field in _SAME.items()}
    fields |= {
        field: first_known(metrics[name] * SECTOR_BYTES, metrics[field]) for name, field in _SECTORS.items()
    }
    before_volta = np.array(list(map(cache(_is_before_volta), gpus)), dtype=bool)
    return fields | {
        "sm_activity": first_known(metrics["sm_efficiency"], metrics["sm_activity"]),
        "ipc": first_known(metrics["ipc"], metrics["executed_ipc"]),
        "warp_instructions": first_known(
            metrics["inst_executed"], metrics["inst_per_warp"] * metrics["warps"]
        ),
        "fp32_instructions": arithmetic("inst_fp_32", "sp"),
        "fp64_instructions": arithmetic("inst_fp_64", "dp"),
        "fp16_instructions": by_warp(metrics["inst_fp_16"]),
        "integer_instructions": by_warp(metrics["inst_integer"]),
        "special_instructions": by_warp(metrics["flop_count_sp_special"]),
        # On Volta this counter reads up to 90% of all instructions for straight-line code.
        "control_instructions": np.where(before_volta, metrics["cf_executed"], np.nan),
        "global_load_instructions": first_known(fields["global_load_instructions"], requests("gld")),
        "global_store_instructions": first_known(fields["global_store_instructions"], requests("gst")),
        "shared_instructions": requests("shared_load") + requests("shared_store"),
        "shared_wavefronts": metrics["shared_load_transactions"] + metrics["shared_store_transactions"],
        # Maxwell and Pascal count two transactions for each sector of a coalesced load.
        "global_load_sectors": metrics["gld_transactions"] / np.where(before_volta, 2, 1),
    }


def _is_before_volta(name: str | None) -> bool:
    if name and (gpu := find_gpu(name)):
        return gpu.compute_capability < 7
    return not re.search(r"v100|titan.?v|xavier|rtx|gtx.?(16|20)\d\d", name or "", re.IGNORECASE)
