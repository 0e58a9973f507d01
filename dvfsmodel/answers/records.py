"""A prediction as flat records, the same for `predict` and `recommend`."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from dvfsmodel.answers.basis import is_beyond_sweep, origin, power_source, reach
from dvfsmodel.answers.subjects import Subject
from dvfsmodel.curves.choice import Prediction
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.profiles.profile import Dim3

Record = dict[str, Any]
WHOLE_PROGRAM, PART_OF_PROGRAM = "(whole program)", "(part of the program)"
_SETTING = ("core_mhz", "mem_mhz", "power_limit_w", "running_core_mhz")
_LAUNCH_SOURCES = ("assumed", "flags", "main", None)  # weakest first


def kernel_records(
    subject: Subject, predicted: Prediction[Any], marks: Sequence[str] = (), *, with_shares: bool = True
) -> list[Record]:
    """One for each kernel. `marks` are added to every basis."""
    profiles = subject.profiles
    if subject.timeline and predicted.power_w is not None:
        predicted = _within_limit(predicted)
    figures = _figures(predicted, subject.curves, len(profiles))
    columns: dict[str, Iterable[Any]] = {
        "kernel": [each.kernel for each in profiles],
        "gpu": repeat(subject.model.gpu.name),
        **figures,
        "launches": [None if each.launches_unknown else each.launches for each in profiles],
        "grid": [_shape(each.grid) for each in profiles],
        "block": [_shape(each.block) for each in profiles],
        "file": [each.file for each in profiles],
        "launch_from": [each.launch_from for each in profiles],
        "device": repeat(subject.timeline and subject.timeline.device),
        "operator": [
            each.operation and f"{each.operation.name} {each.operation.shapes}" for each in profiles
        ],
        "power_from": [power_source(subject.model, each) for each in profiles],
        "basis": _bases(subject, figures["running_core_mhz"], figures["mem_mhz"], marks),
    }
    if with_shares:
        time_ms = np.array(figures["time_ms"])
        busy_ms = time_ms * subject.curves.launches
        columns["share"] = (busy_ms / busy_ms.sum()).tolist()
        columns["total_time_ms"] = repeat(float(busy_ms.sum()))
        columns["time_ratio"] = (time_ms / time_ms.min()).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]


def program_record(subject: Subject, predicted: Prediction[Any], marks: Sequence[str] = ()) -> Record:
    """One for all launches of all kernels together."""
    profiles, program = subject.profiles, subject.program
    figures = {name: value for name, [value] in _figures(predicted, program, 1).items()}
    cores, mems = ([figures[name]] * len(profiles) for name in ("running_core_mhz", "mem_mhz"))
    left_out = dict.fromkeys(f"not counted: {each.left_out}" for each in profiles if each.left_out)
    bases = _bases(subject, cores, mems, [*marks, *left_out])
    grounds = (ground for basis in dict.fromkeys(bases) for ground in basis.split("; "))
    files, powers = {each.file for each in profiles}, {power_source(subject.model, each) for each in profiles}
    return {
        "kernel": PART_OF_PROGRAM if left_out else WHOLE_PROGRAM,
        "gpu": subject.model.gpu.name,
        **figures,
        "gpu_time_ms": program.gpu_time_ms(predicted.core_mhz, predicted.mem_mhz, figures["power_limit_w"]),
        "launches": None
        if left_out or any(each.launches_unknown for each in profiles)
        else sum(each.launches for each in profiles),
        "grid": None,
        "block": None,
        "file": files.pop() if len(files) == 1 else None,
        "launch_from": min({each.launch_from for each in profiles}, key=_LAUNCH_SOURCES.index),
        "device": subject.timeline and subject.timeline.device,
        "operator": None,
        "power_from": "estimate" if "estimate" in powers else powers.pop(),
        "basis": "; ".join(dict.fromkeys(grounds)),
    }


def _within_limit(predicted: Prediction[Any]) -> Prediction[Any]:
    """A program's kernel may draw more than the limit for an instant, but no meter shows that."""
    names = ("power_w", "power_low_w", "power_high_w")
    limit_w = np.asarray(predicted.power_limit_w)
    powers_w = {name: np.minimum(getattr(predicted, name), limit_w) for name in names}
    spared_mj = (predicted.power_w - powers_w["power_w"]) * predicted.time_ms
    return predicted._replace(**powers_w, energy_mj=predicted.energy_mj - spared_mj)


def _figures(predicted: Prediction[Any], work: Tunable[Any], count: int) -> dict[str, list[Any]]:
    figures = predicted._asdict() | _possible_bounds(predicted, work)
    columns = {name: np.broadcast_to(np.asarray(values), count).tolist() for name, values in figures.items()}
    columns["running_core_mhz"] = [
        core if running >= core else float(round(running))
        for core, running in zip(columns["core_mhz"], columns["running_core_mhz"], strict=True)
    ]
    return columns | {name: list(map(cache(_whole), columns[name])) for name in _SETTING}


def _possible_bounds(predicted: Prediction[Any], work: Tunable[Any]) -> dict[str, Values]:
    """Nothing is quicker at a lower setting, nor slower at a higher one."""
    own = work.predict(*work.reference)
    pairs = [
        (getattr(predicted, name), getattr(own, name)) for name in _SETTING[: 3 if work.has_power else 2]
    ]
    is_lower, is_higher = (
        np.all([each(*pair) for pair in pairs], axis=0) for each in (np.less_equal, np.greater_equal)
    )
    least, most = np.where(is_lower, 0.0, -np.inf), np.where(is_higher, 0.0, np.inf)
    slowdowns = ("slowdown", "slowdown_low", "slowdown_high")
    return {name: np.clip(getattr(predicted, name), least, most) for name in slowdowns} | {
        "time_low_ms": np.clip(own.time_low_ms * is_lower, predicted.time_low_ms, predicted.time_ms)
    }


def _bases(
    subject: Subject, cores: Sequence[float], mems: Sequence[float], marks: Sequence[str]
) -> list[str]:
    model = subject.model
    own_mems = np.broadcast_to(subject.own.mem_mhz, len(cores)).tolist()

    @cache
    def basis(source: str, core_mhz: float, mem_mhz: float, own_mem_mhz: float) -> str:
        return "; ".join([source, reach(model, core_mhz, mem_mhz, own_mem_mhz), *marks])

    bases = map(basis, (origin(model, each) for each in subject.profiles), cores, mems, own_mems)
    if "core" not in model.response.carried_over:
        return list(bases)
    return [
        basis + "; clocks beyond the input's data" * is_beyond_sweep(model, each, core_mhz)
        for basis, each, core_mhz in zip(bases, subject.profiles, cores, strict=True)
    ]


def _whole(value: float | None) -> float | None:
    if value is None or value == np.inf:
        return None
    return int(value) if value.is_integer() else value


def _shape(sizes: Dim3 | None) -> str | None:
    return "x".join(map(str, sizes)) if sizes else None
