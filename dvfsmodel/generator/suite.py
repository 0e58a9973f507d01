"""Suites of synthetic kernels, written as .cu files and a manifest."""

import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.manifest import MANIFEST, write_manifest
from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import shipped
from dvfsmodel.generator.families import Family, draw_plans, read_families
from dvfsmodel.generator.plan import Plan
from dvfsmodel.generator.source import render, scalar_arguments
from dvfsmodel.profiles.profile import WARP_THREADS

QUICK_SHARE = 1 / 20
LEDGER = ".generated"  # the digests of all that was written into a folder


def write_suite(folder: Path, gpu: Gpu, *, quick: bool = False, seed: int = 0) -> list[LaunchRequest]:
    """The default suite, sized for this GPU."""
    return write_plans(folder, plan_suite(default_families(), gpu, quick=quick, seed=seed))


def default_families() -> list[Family]:
    return read_families(shipped("synth_kernels") / "default.toml")


def plan_suite(families: Sequence[Family], gpu: Gpu, *, quick: bool = False, seed: int = 0) -> list[Plan]:
    """`quick` keeps the first few kernels of each family."""
    share = QUICK_SHARE if quick else 1
    plans = [
        plan for family in families for plan in draw_plans(family, gpu, seed, math.ceil(family.count * share))
    ]
    if not plans:
        raise DvfsError(f"The {gpu.name} has none of the classes asked for. Change the mix, or the GPU.")
    return plans


def write_plans(folder: Path, plans: Sequence[Plan], *, force: bool = False) -> list[LaunchRequest]:
    """Files that were edited, or that something else wrote, are replaced only with `force`."""
    with TemporaryDirectory() as scratch:
        write_manifest(
            Path(scratch), [_request(plan, Path(scratch)) for plan in plans], list(map(_description, plans))
        )
        manifest = (Path(scratch) / MANIFEST).read_bytes()
    requests = [_request(plan, folder) for plan in plans]
    contents = {request.path: render(plan).encode() for plan, request in zip(plans, requests, strict=True)}
    _write_files(folder, contents | {folder / MANIFEST: manifest}, force)
    return requests


def _write_files(folder: Path, contents: Mapping[Path, bytes], force: bool) -> None:
    ledger = folder / LEDGER
    written = set(ledger.read_text(encoding="utf-8").split()) if ledger.is_file() else set()
    for path, new in contents.items():
        old = path.read_bytes() if path.exists() and not force else b""
        if not new.startswith(old) and sha256(old).hexdigest() not in written:
            raise DvfsError(
                f"{path} was edited, or not written by `generate`. "
                "Name another folder with -o, or pass --force."
            )
    # The ledger comes first, so that an interrupted run leaves a folder that can be generated again.
    digests = sorted(written | {sha256(new).hexdigest() for new in contents.values()})
    for path, new in {ledger: "\n".join(digests).encode(), **contents}.items():
        with draft_of(path) as draft:
            draft.write_bytes(new)


def _request(plan: Plan, folder: Path) -> LaunchRequest:
    return LaunchRequest(
        path=folder / f"{plan.name}.cu",
        kernel=plan.name,
        label=plan.name,
        grid=(plan.grid, 1, 1),
        block=(plan.recipe.block, 1, 1),
        shared_bytes=plan.shared_bytes,
        args=dict(scalar_arguments(plan).items()),
        buffer_bytes=dict(plan.buffer_bytes.items()),
        synthetic=True,
        runs_main=False,
    )


def _description(plan: Plan) -> dict[str, Any]:
    return {
        "gpu": plan.gpu.name,
        "mix": plan.recipe.mix,
        "knobs": plan.recipe.changed_knobs,
        "trip_counts": plan.counts,
        "traffic_bytes": plan.traffic_bytes,
    }


def plan_record(plan: Plan) -> dict[str, Any]:
    return {
        "kernel": plan.name,
        "grid": plan.grid,
        "block": plan.recipe.block,
        "trips": plan.trips,
        "occupancy": plan.resident_blocks * plan.recipe.block / (WARP_THREADS * plan.gpu.sm.max_warps),
        "buffers_mib": round(sum(plan.buffer_bytes.values()) / 2**20, 1),
        "one_trip": " ".join(f"{kind}={count}" for kind, count in plan.counts.items()),
    }
