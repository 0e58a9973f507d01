"""One GPU's model: profiles in, curves out."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from dvfsmodel.catalogue.entry import gpu_from_dict, gpu_to_dict
from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.lookup import same_gpu
from dvfsmodel.curves.clocks import ClockPairs
from dvfsmodel.curves.curve import Curve
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.curves.kernels import Kernels
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.errors import DvfsError
from dvfsmodel.model import version_1
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.checks import check_clocks, check_hardware_is_known, check_values
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.running import at_running_clocks
from dvfsmodel.model.power.training import fit_power
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.rows import log_notes, sound_profiles, with_known_clocks
from dvfsmodel.model.settings import Settings
from dvfsmodel.model.storage import read_document, write_document
from dvfsmodel.profiles.card import card_of, measured_pairs, other_card
from dvfsmodel.profiles.columns import Columns, Floats, card_clues, first_known, quickest_columns
from dvfsmodel.profiles.elementwise import anywhere, isnan
from dvfsmodel.profiles.profile import Profile

log = logging.getLogger(__name__)


class SoundProfiles(tuple[Profile, ...]):
    """Profiles that have been through `Model.sound`."""

    columns: Columns

    @classmethod
    def of(cls, columns: Columns) -> Self:
        sound = cls(columns.profiles)
        sound.columns = columns
        return sound


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    gpu: Gpu
    pairs: ClockPairs  # those that `best_clocks` chooses among
    base_time: BaseTime
    response: ClockResponse
    power: PowerModel | None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    other_cards: tuple["Model", ...] = ()  # where the training data was of several
    # A look-up in the catalogue costs ten times a kernel's whole curve.
    _other_gpus: dict[Any, str | None] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def fit(
        cls, workloads: Sequence[Profile], gpu: Gpu, settings: Settings, *, absolute_time: bool = True
    ) -> Self:
        """The model of all cards, moved toward these workloads. With none, it is this card's shipped model.

        Without `absolute_time` that part learns nothing, which no measurement on this card needs.
        """
        workloads, _ = sound_profiles(sorted(workloads, key=_launch), gpu, drop_unsound=True)
        response = ClockResponse.fit(with_known_clocks(workloads, gpu), gpu, settings)
        measured = measured_pairs(workloads) if gpu.clocks_from == "measurements" else ()
        return cls(
            gpu=gpu,
            pairs=ClockPairs.of(measured or gpu.clock_pairs),
            base_time=BaseTime.fit(workloads if absolute_time else [], gpu, settings),
            response=response,
            power=fit_power(workloads, gpu, settings, partial(_measured_curves, response, gpu)),
        )

    @classmethod
    def open(cls, folder: Path) -> Self:
        stored = read_document(folder)
        try:
            return cls._from_dict(version_1.upgraded(stored) if stored["format_version"] == 1 else stored)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DvfsError(
                f"The model in {folder} is damaged ({error!r}). Copy or train it again."
            ) from error

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Into a new or empty folder or over a model, and with `force` into any folder."""
        write_document(Path(folder), self._to_dict(), force)

    def __repr__(self) -> str:
        return f"<Model of the {', '.join(each.gpu.title for each in (self, *self.other_cards))}>"

    def of_gpu(self, name: str | None) -> "Model":
        """The model of that card, where it was trained along with this one; else this one."""
        return next((each for each in self.other_cards if name and same_gpu(name, each.gpu.name)), self)

    def curve(self, profile: Profile) -> Curve:
        sound = self._sound(quickest_columns([profile]))
        return Curve(kernel=profile.kernel, **self._numbers(sound).fields_at(0))

    def curves(self, profiles: Iterable[Profile]) -> Fleet:
        sound = self.sound(profiles)
        places = [(profile.timeline, profile.timeline_index) for profile in sound]
        fields = self._numbers(sound.columns).fields_at(slice(None))
        return Fleet([profile.kernel for profile in sound], places=places, **fields)

    def sound(self, profiles: Iterable[Profile]) -> SoundProfiles:
        """The profiles as `curves` believes them: without bad rows, each of which is logged."""
        if isinstance(profiles, SoundProfiles):
            return profiles
        if not (profiles := list(profiles)):
            raise DvfsError("There is no profile to make a curve of.")
        return SoundProfiles.of(self._sound(Columns(profiles)))

    def other_gpu(self, profile: Profile) -> str | None:
        """The card that the profile was measured on, where that is not this model's."""
        if (clues := card_clues(profile)) not in self._other_gpus:
            self._other_gpus[clues] = other_card(profile, self.gpu)
        return self._other_gpus[clues]

    def _sound(self, columns: Columns) -> Columns:
        is_own = [True] * len(columns)
        if any(map(self.other_gpu, columns.one_of_each_card)):
            is_own = [self.other_gpu(profile) is None for profile in columns.profiles]
        check_values(columns, self.gpu, is_own)
        sound, notes = sound_profiles(columns, self.gpu)
        log_notes(log, notes)
        return columns.of_these(sound)

    def _numbers(self, sound: Columns) -> Kernels[Floats]:
        timed, log_errors = self._timed_here(sound)
        columns = sound.of_these(timed)
        time = self.response.predict(columns, self.gpu, columns.column(log_errors.tolist()))
        return Kernels(
            gpu_name=self.gpu.name,
            launches=columns.launches,
            time=time,
            power=self.power.predict(columns, self.gpu, time) if self.power else None,
            reference=ClockPair._make(
                (first_known(columns.requested_core_mhz, columns.core_mhz), columns.mem_mhz)
            ),
            pairs=self.pairs,
        )

    def _timed_here(self, columns: Columns) -> tuple[list[Profile], Floats]:
        """Each profile with a time and clocks on this card, and that time's error."""
        if not (anywhere(isnan(columns.time_ms)) or any(map(self.other_gpu, columns.one_of_each_card))):
            return self._at_running_clocks(columns), np.zeros(len(columns))
        profiles = columns.profiles
        by_origin: dict[tuple[bool, str | None], list[int]] = defaultdict(list)
        for index, profile in enumerate(profiles):
            is_timed = profile.time_ms is not None
            by_origin[is_timed, self.other_gpu(profile) if is_timed else None].append(index)
        timed, log_errors = list(profiles), np.zeros(len(profiles))
        for (is_timed, other), indices in by_origin.items():
            group = [profiles[index] for index in indices]
            if is_timed and not other:
                group = self._at_running_clocks(columns.of_these(group))
            elif other:
                check_hardware_is_known(self.gpu, group[0])
                source = Model.fit([], card_of(other, group), Settings())
                group = source._at_running_clocks(columns.of_these(group))
                group, log_errors[indices] = self.base_time.retarget(group, source.gpu, self.gpu)
            else:
                check_hardware_is_known(self.gpu, group[0])
                group, log_errors[indices] = self.base_time.estimate(group, self.gpu)
            for index, profile in zip(indices, group, strict=True):
                timed[index] = profile
        return timed, log_errors

    def _at_running_clocks(self, columns: Columns) -> list[Profile]:
        check_clocks(columns, self.gpu)
        if self.power is None:
            return list(columns.profiles)
        curves_of = partial(_measured_curves, self.response, self.gpu)
        return at_running_clocks(columns, self.gpu, self.power, curves_of)

    def _to_dict(self) -> dict[str, Any]:
        return {
            "provenance": self.provenance,
            "gpu": gpu_to_dict(self.gpu),
            "pairs": self.pairs,
            "base_time": self.base_time.to_dict(),
            "response": self.response.to_dict(),
            "power": self.power and self.power.to_dict(),
            "other_cards": [each._to_dict() for each in self.other_cards],
        }

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            gpu=gpu_from_dict(stored["gpu"]),
            pairs=ClockPairs.of(stored["pairs"]),
            base_time=BaseTime.from_dict(stored["base_time"]),
            response=ClockResponse.from_dict(stored["response"]),
            power=stored["power"] and PowerModel.from_dict(stored["power"]),
            provenance=stored["provenance"],
            other_cards=tuple(map(cls._from_dict, stored["other_cards"])),
        )


def _measured_curves(response: ClockResponse, gpu: Gpu, columns: Columns) -> TimeCurve:
    return response.predict(columns, gpu, columns.full(0))


def _launch(workload: Profile) -> tuple[Any, ...]:
    """An order that does not depend on the order of the input."""
    return workload.kernel, workload.grid or (), workload.block or (), workload.time_ms or 0
