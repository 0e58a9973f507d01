"""One GPU's model: profiles in, curves out."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from dvfsmodel.catalogue.entries import gpu_from_dict, gpu_to_dict
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import contradiction, get_gpu, same_gpu
from dvfsmodel.curves.clocks import ClockPairs
from dvfsmodel.curves.curve import Curve
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.errors import DvfsError
from dvfsmodel.model import version_1
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.settings import Settings
from dvfsmodel.model.storage import read_document, write_document
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    gpu: Gpu
    pairs: ClockPairs  # those that `best_clocks` chooses among
    base_time: BaseTime
    response: ClockResponse
    power: PowerModel | None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    # By GPU name: a look-up in the catalogue costs ten times a kernel's whole curve.
    _is_own: dict[str, bool] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def fit(cls, workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> Self:
        """What the workloads do not show is carried over from other GPUs: with none, everything."""
        return cls(
            gpu=gpu,
            pairs=ClockPairs.of(gpu.clock_pairs),
            base_time=BaseTime.fit(workloads, gpu, settings),
            response=ClockResponse.fit(workloads, gpu, settings),
            power=PowerModel.fit(workloads, gpu, settings),
        )

    @classmethod
    def open(cls, folder: Path) -> Self:
        stored = read_document(folder)
        try:
            stored = version_1.upgraded(stored) if stored["format_version"] == 1 else stored
            return cls(
                gpu=gpu_from_dict(stored["gpu"]),
                pairs=ClockPairs.of(stored["pairs"]),
                base_time=BaseTime.from_dict(stored["base_time"]),
                response=ClockResponse.from_dict(stored["response"]),
                power=stored["power"] and PowerModel.from_dict(stored["power"]),
                provenance=stored["provenance"],
            )
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DvfsError(
                f"The model in {folder} is damaged ({error!r}). Copy or train it again."
            ) from error

    def save(self, folder: str | os.PathLike[str]) -> None:
        parts = {
            "provenance": self.provenance,
            "gpu": gpu_to_dict(self.gpu),
            "pairs": self.pairs,
            "base_time": self.base_time.to_dict(),
            "response": self.response.to_dict(),
            "power": self.power and self.power.to_dict(),
        }
        write_document(Path(folder), parts)

    def __repr__(self) -> str:
        return f"<Model of the {self.gpu.title}>"

    def curve(self, profile: Profile) -> Curve:
        return self.curves([profile])[0]

    def curves(self, profiles: Iterable[Profile]) -> Fleet:
        timed, log_errors = self._timed_here(list(profiles))
        columns = Columns(timed)
        time = self.response.predict(columns, self.gpu, log_errors)
        return Fleet(
            [profile.kernel for profile in timed],
            self.gpu.name,
            [profile.launches for profile in timed],
            time,
            self.power.predict(columns, self.gpu, time) if self.power else None,
            (columns.core_mhz, columns.mem_mhz),
            self.pairs,
        )

    def other_gpu(self, profile: Profile) -> str | None:
        """The card that the profile was measured on, where that is not this model's."""
        name = profile.gpu
        if name is None:
            return None
        if name not in self._is_own:
            self._is_own[name] = same_gpu(name, self.gpu.name)
        return None if self._is_own[name] else name

    def _timed_here(self, profiles: list[Profile]) -> tuple[list[Profile], Floats]:
        """Each profile with a time on this card, and the 90% half-width of that time's logarithm."""
        if not profiles:
            raise DvfsError("There is no profile to make a curve of.")
        untimed: list[int] = []
        elsewhere: dict[str, list[int]] = defaultdict(list)
        for index, profile in enumerate(profiles):
            if profile.time_ms is None:
                untimed.append(index)
                continue
            self._check_measurement(profile)
            if name := self.other_gpu(profile):
                elsewhere[name].append(index)

        log_errors = np.zeros(len(profiles))
        for name, indices in [(None, untimed), *elsewhere.items()]:
            if not indices:
                continue
            group = [profiles[index] for index in indices]
            timed, log_errors[indices] = (
                self.base_time.retarget(group, get_gpu(name), self.gpu)
                if name
                else self.base_time.estimate(group, self.gpu)
            )
            for index, profile in zip(indices, timed, strict=True):
                profiles[index] = profile
        return profiles, log_errors

    def _check_measurement(self, profile: Profile) -> None:
        facts = profile.compute_capability, profile.sms, profile.mem_mhz
        if profile.gpu is None and (reason := contradiction(self.gpu, *facts)):
            raise DvfsError(f"'{profile.kernel}' ran with {reason}. Name its GPU with --measured-on NAME.")
        time_ms, core_mhz, mem_mhz = profile.time_ms, profile.core_mhz, profile.mem_mhz
        if core_mhz is None or mem_mhz is None:
            raise DvfsError(
                f"The input does not say at which clocks '{profile.kernel}' ran. "
                "Pass them in MHz, as in --measured-at {:g}/{:g}.".format(*self.gpu.default_clocks)
            )
        if not (time_ms and 0 < time_ms < np.inf and 0 < core_mhz < np.inf and 0 < mem_mhz < np.inf):
            raise DvfsError(
                f"'{profile.kernel}' took {time_ms} ms at {core_mhz}/{mem_mhz} MHz: all must be positive."
            )
