"""Rewriting sweeps that their authors publish in layouts of their own as measurements tables."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

Files = Sequence[Path]
A100_PCIE: dict[str, Any] = {"gpu": "NVIDIA A100-PCIE-40GB", "mem_mhz": 1215}
JOULES_PER_WH = 3600
GEMM_CARDS = (
    "Tesla V100-PCIE-32GB",
    "NVIDIA A100-PCIE-40GB",
    "Tesla P100-PCIE-16GB",
    "Tesla T4",
    "NVIDIA H100 80GB HBM3",
)
IMPOSSIBLE_PASS = "qwen2model_qwen2-1p5b_pbf16_b8_s4096_modeprefill"  # faster than its shape allows


class Network(NamedTuple):
    """A transformer in eager PyTorch. Traffic counts how often a layer reads or writes each value."""

    layers: int
    width: int
    heads: int
    layer_weights: int
    activation_traffic: int
    score_traffic: int


NETWORKS = {
    "bertmodel": Network(24, 1024, 16, 12 * 1024**2, 40, 9),
    "gpt2model": Network(12, 768, 12, 12 * 768**2, 102, 6),
    "optmodel": Network(24, 2048, 32, 12 * 2048**2, 42, 15),
    "qwen2model": Network(28, 1536, 12, 1536 * (2 * 1536 + 2 * 256 + 3 * 8960), 101, 17),
}


def a100_transformers(files: Files) -> pd.DataFrame:
    raw = pd.read_csv(files[0])
    names = raw["workload"].str.extract(r"(?P<kernel>.*)_attneager_freq(?P<requested_core_mhz>\d+)")
    table = names.assign(
        **A100_PCIE,
        core_mhz=raw["avg_freq"].round(),
        time_ms=raw["time"],
        power_w=1e3 * raw["energy"] / raw["time"],
    )
    counts = pd.DataFrame(map(_counts_of_pass, table["kernel"]))
    return table.join(counts)[table["kernel"] != IMPOSSIBLE_PASS]


def a100_fp32_kernel(files: Files) -> pd.DataFrame:
    raw = pd.DataFrame(json.loads(files[0].read_bytes())["cache"].values())
    table = raw[["nvml_gr_clock", "time", "nvml_power"]].set_axis(["core_mhz", "time_ms", "power_w"], axis=1)
    return table.assign(kernel="fp32_kernel", **A100_PCIE)


def rtx_pro_6000(files: Files) -> pd.DataFrame:
    """A run's setting is in its path. Breeze's time and energy are in two files."""
    runs: dict[tuple[str, ...], dict[str, float]] = {}
    for path in files:
        place = path.as_posix()
        *_, (program, precision) = re.findall(r"/([\w-]+)-benchmarks/rtxpro6000/(fp\d+)?", place)
        *_, (core_mhz, limit_w) = re.findall(r"-(\d{4})-(\d{3})\b", place)
        numbers = json.loads(path.read_bytes())
        run = runs.setdefault((f"{program}-{precision}".rstrip("-"), core_mhz, limit_w), {})
        run |= numbers[0] if isinstance(numbers, list) else numbers
    raw = pd.DataFrame(runs.values())
    seconds = raw["time"].fillna(raw["total_time"]).fillna(raw["total_time_seconds"])
    return pd.DataFrame(list(runs), columns=["kernel", "core_mhz", "power_limit_w"]).assign(
        gpu="NVIDIA RTX PRO 6000 Blackwell Server Edition",
        mem_mhz=12481,
        time_ms=1e3 * seconds,
        power_w=JOULES_PER_WH * raw["energy"] / seconds,
        dram_bytes=1e9 * raw["bandwidth"] * seconds,
    )


def rtx4000_ada(files: Files) -> pd.DataFrame:
    """Each program has a file of samples and one of times."""
    tables = []
    for path in (each for each in files if each.name.startswith("feature_data")):
        means = pd.read_csv(path).groupby("PowerCap")[["Frequency", "Power (W)"]].mean()
        times = pd.read_csv(
            path.with_name(path.name.replace("feature_data", "results_powertest")), header=None
        )
        table = {
            "kernel": f"workload{path.stem[-1]}",
            "core_mhz": means["Frequency"].round(),
            "time_ms": 1e3 * times.iloc[:, [0, -4]].groupby(0).mean().iloc[:, 0],
            "power_w": means["Power (W)"],
            "power_limit_w": means.index.to_series() / 1e3,
        }
        tables.append(pd.DataFrame(table).dropna())
    return pd.concat(tables).assign(gpu="NVIDIA RTX 4000 Ada Generation", mem_mhz=9001)


def training_limits(files: Files) -> pd.DataFrame:
    raw = pd.read_csv(files[0])
    table = {
        "kernel": raw[["dataset", "network", "batch_size", "optimizer"]].astype(str).agg("/".join, axis=1),
        "gpu": "NVIDIA A40" if files[0].stem.endswith("a40") else "Tesla V100-PCIE-32GB",
        "time_ms": 1e3 * raw["time_per_epoch"],
        "power_w": raw["average_power"],
        "power_limit_w": raw["power_limit"],
    }
    return pd.DataFrame(table).assign(core_mhz=None, mem_mhz=None)


def rtx2070_super(files: Files) -> pd.DataFrame:
    names = {
        "appName": "kernel",
        "coreF": "core_mhz",
        "memF": "mem_mhz",
        "time/ms": "time_ms",
        "power/W": "power_w",
    }
    return (
        pd.read_csv(files[0])[list(names)].rename(columns=names).assign(gpu="NVIDIA GeForce RTX 2070 SUPER")
    )


def v100_sxm2(files: Files) -> pd.DataFrame:
    raw = pd.concat(pd.read_csv(path).assign(kernel=path.stem) for path in files)
    table = raw[["kernel", "core-freq", "memory-freq"]].set_axis(["kernel", "core_mhz", "mem_mhz"], axis=1)
    return table.assign(gpu="Tesla V100-SXM2-16GB", time_ms=1e3 * raw["kernel-time [s]"].to_numpy())


def gemm_five_cards(files: Files) -> pd.DataFrame:
    raw = pd.read_csv(files[0]).loc[lambda rows: rows["Device"].isin(GEMM_CARDS)]
    batch, m, n, k = (raw[name] for name in "BMNK")
    table = {
        "kernel": "linear_" + raw[list("BMNK")].astype(str).agg("x".join, axis=1),
        "gpu": raw["Device"],
        "time_ms": raw["Latency"],
        "fp32_flops": 2.0 * batch * m * n * k,
        "dram_bytes": 4.0 * (batch * m * (n + k) + n * k),
    }
    return pd.DataFrame(table)


CONVERSIONS: dict[str, Callable[[Files], pd.DataFrame]] = {
    "a100-pcie-transformers": a100_transformers,
    "a100-pcie-fp32-kernel": a100_fp32_kernel,
    "rtx-pro-6000-programs": rtx_pro_6000,
    "rtx4000-ada-limits": rtx4000_ada,
    "a40-training-limits": training_limits,
    "v100-training-limits": training_limits,
    "rtx2070-super-kernels": rtx2070_super,
    "v100-sxm2-kernels": v100_sxm2,
    "gemm-five-cards": gemm_five_cards,
}


def tidied(name: str, files: Files) -> str:
    """The measurements table of this name as CSV, from its source's files."""
    table = CONVERSIONS[name](files)
    first = [column for column in ("kernel", "gpu", "core_mhz", "mem_mhz", "time_ms") if column in table]
    return table[[*first, *table.columns.drop(first)]].to_csv(index=False, float_format="%.7g")


def _counts_of_pass(kernel: str) -> dict[str, float]:
    """From the network's shape. Only passes in BF16 are counted."""
    if not (shape := re.search(r"_pbf16_b(\d+)_s(\d+)", kernel)):
        return {}
    net, (batch, length) = NETWORKS[kernel.partition("_")[0]], map(float, shape.groups())
    tokens = batch * length
    values = net.layer_weights + tokens * (
        net.activation_traffic * net.width + net.score_traffic * net.heads * length
    )
    flops = tokens * (2 * net.layer_weights + 4 * length * net.width)
    return {"tensor_flops": net.layers * flops, "fp32_flops": 0, "dram_bytes": 2 * net.layers * values}
