"""The fields of a row that follow from its others."""

from itertools import compress

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.rows import RowColumns, add_note, launch_warps

MOST_DRAM_UTILISATION = 1.15  # counters and times come from different runs, so a little over 1 is noise


def derive(columns: RowColumns) -> None:
    rows = columns.rows
    for row in rows if "grid" in columns.present else ():
        if "grid" in row and "block" in row:
            row.setdefault("warps", launch_warps(row["grid"], row["block"]))
            columns.present.add("warps")
    _fill_in(columns, "dram_bytes", columns["dram_read_bytes"] + columns["dram_write_bytes"])

    gpus, card = columns.cards
    bytes_per_cycle = np.array([gpu.dram_bytes_per_cycle if gpu else np.nan for gpu in gpus])[card]
    peak_bytes = bytes_per_cycle * columns["mem_mhz"] * 1e3 * columns["time_ms"]
    utilisation = np.where(np.isnan(columns["dram_utilisation"]), columns["dram_bytes"] / peak_bytes, np.nan)
    if "emulation" in columns.present:
        utilisation[["emulation" in row for row in rows]] = np.nan
    # A profiler's share of the peak is exact. DCGM's is sampled, and spans the gaps between kernels.
    is_exact = np.isfinite(columns["l2_utilisation"])
    _fill_in(columns, "dram_bytes", np.where(is_exact, columns["dram_utilisation"] * peak_bytes, np.nan))
    _fill_in(columns, "dram_utilisation", np.minimum(utilisation, 1))
    for row in compress(rows, utilisation > MOST_DRAM_UTILISATION):
        add_note(
            row, f"Its DRAM traffic is more than the {row['gpu']} can move in that time: check the counts."
        )


def _fill_in(columns: RowColumns, name: str, values: Floats) -> None:
    if (is_new := np.isnan(columns[name]) & np.isfinite(values)).any():
        for row, value in zip(compress(columns.rows, is_new.tolist()), values[is_new].tolist(), strict=True):
            row[name] = value
        columns[name] = np.where(is_new, values, columns[name])
        columns.present.add(name)
