"""The kernels that a question is about, each with the model that answers for it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dvfsmodel.answers.target import known_gpu, target_gpu
from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.lookup import get_gpu, same_gpu
from dvfsmodel.compiler.requests import is_code
from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.curve import Curve
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.curves.program import Program, fastest_pair
from dvfsmodel.errors import DvfsError
from dvfsmodel.inputs.gather import as_sources, profile
from dvfsmodel.model.load import load, model_of
from dvfsmodel.model.model import Model
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.names import is_from_cccl
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.timeline import Timeline

ModelChoice = Model | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Subject:
    """The kernels that are answered for on one GPU."""

    model: Model
    profiles: list[Profile]
    curves: Fleet  # those of one input share their reference
    own: Setting  # of each kernel; no limit where all are under their reference's

    @staticmethod
    def of(model: Model, profiles: list[Profile]) -> "Subject":
        sound = model.sound(profiles)
        return Subject(model, list(sound), *_against_one_setting(model.curves(sound), sound))

    @property
    def timeline(self) -> Timeline | None:
        return self.profiles[0].timeline

    @property
    def is_program(self) -> bool:
        """Whether the kernels make one run together, rather than each a workload of its own."""
        return bool(self.timeline) or (len(self.profiles) > 1 and any(map(_is_a_step, self.profiles)))

    @cached_property
    def program(self) -> Program:
        return self.curves.whole_program()

    @cached_property
    def busy_ms(self) -> Floats:
        """Each kernel's launches together, at the reference."""
        busy_ms: Floats = self.curves.time_ms(*self.curves.reference) * self.curves.launches
        return busy_ms

    def kernels(self, limit_w: float | None = None) -> Fleet:
        """Under this power limit, which on a timeline acts on the program and elsewhere on each kernel."""
        if self.timeline:
            return (self.program.with_power_limit(limit_w) if limit_w else self.program).held_kernels()
        return self.curves.with_power_limit(limit_w) if limit_w else self.curves

    def alone(self, index: int, curve: Curve) -> "Subject":
        return Subject(self.model, [self.profiles[index]], Fleet.of([curve]), Setting(*curve.reference))

    def longest(self, most: int, goal: Goal) -> list[tuple[int, Curve, Goal]]:
        """The kernels that take the most time, in order: index, curve, and its part of the goal."""
        kernels = self.kernels()
        host_times_s = np.broadcast_to(self.host_times_s(goal.host_time_s), len(kernels))
        chosen = np.sort(np.argsort(-self.busy_ms, kind="stable")[:most]).tolist()
        return [(at, kernels[at], goal._replace(host_time_s=float(host_times_s[at]))) for at in chosen]

    def host_times_s(self, host_time_s: float) -> Any:
        """The host's time is the program's: each kernel bears a part, by its share of the GPU time."""
        return host_time_s * self.busy_ms / self.busy_ms.sum() if host_time_s else 0.0


def find_subjects(*, gpu: str | None = None, model: ModelChoice = None, **inputs: Any) -> list[Subject]:
    """One for the GPU or model that is named, else for each that the inputs name. Timelines stay apart."""
    loaded = None if model is None else _load(model, gpu)
    card = loaded.gpu if loaded else gpu and known_gpu(gpu)
    if (
        gpu
        and not card
        and any(isinstance(each, Path) and is_code(each) for each in as_sources(inputs["inputs"]))
    ):
        card = get_gpu(gpu)  # fails: only measurements can stand in for a card's entry
    profiles = profile(gpu=card or None, **inputs)
    names = {each.gpu for each in profiles}
    if gpu and not card and not all(name and same_gpu(name, gpu) for name in names):
        card = get_gpu(gpu)  # fails likewise
    # A model of several cards answers for each on its own.
    apart = {name for name in names if not card or (loaded and not gpu and loaded.of_gpu(name) is not loaded)}
    groups = grouped(profiles, lambda each: (each.gpu if each.gpu in apart else None, each.timeline))
    model_for = cache(model_of)
    return [
        Subject.of(loaded.of_gpu(name) if loaded else model_for(target_gpu(card or None, group)), group)
        for (name, _), group in groups.items()
    ]


def _is_a_step(kernel: Profile) -> bool:
    """Of a program. Kernels that are launched once each are otherwise taken as alternatives to compare."""
    return kernel.launches > 1 or bool(kernel.left_out) or is_from_cccl(kernel.kernel)


def _against_one_setting(curves: Fleet, profiles: Sequence[Profile]) -> tuple[Fleet, Setting]:
    """An input's setting is the fastest that any of its kernels ran at. Also each kernel's own."""
    own_limits_w = curves.power.set_limit_w if curves.power else 0.0
    own = np.array([np.broadcast_to(each, len(curves)) for each in (*curves.reference, own_limits_w)])
    if not np.ptp(own, axis=1).any():
        return curves, Setting(*curves.reference)
    files = [each.origin and each.origin.rsplit(", ", 1)[0] for each in profiles]
    by_input = grouped(range(len(files)), files.__getitem__)
    shared = own.copy()
    for indices in by_input.values():
        core, mem, limit_w = own[:, indices]
        shared[:, indices] = np.array([[*fastest_pair(core, mem), limit_w.max()]]).T
    curves = replace(curves, reference=ClockPair(shared[0], shared[1]))
    if (shared[2] == own[2]).all():
        return curves, Setting(own[0], own[1])
    return replace(curves.with_power_limit(shared[2]), reference_power=None), Setting(*own)


def _load(model: Model | str | os.PathLike[str], gpu: str | None) -> Model:
    loaded = (model if isinstance(model, Model) else load(model)).of_gpu(gpu)
    if gpu is not None and not same_gpu(gpu, loaded.gpu.name):
        raise DvfsError(
            f"The model is of the GPU '{loaded.gpu.name}', so it cannot answer for '{gpu}'. "
            "Leave out --gpu or --model, or name the GPU when training."
        )
    return loaded
