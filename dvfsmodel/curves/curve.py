"""One kernel's curve: a handful of numbers that answer for any clocks."""

import json
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.clocks import LOWEST_MHZ, ClockPairs, Values, checked, checked_watts
from dvfsmodel.curves.kernels import Kernels
from dvfsmodel.curves.power_curve import PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.curves.time_formula import TimeFormula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats

FORMAT = "dvfsmodel curve"
FORMAT_VERSIONS = (1, 2)  # the second adds `time.host`, `time.near_timings` and `reference_power`
NEGLIGIBLE = 1e-5  # of the time


@dataclass(frozen=True, slots=True, kw_only=True)
class Curve(Kernels[float]):
    """Time, power and energy of one launch. Clocks are in MHz: floats, or arrays that broadcast."""

    kernel: str

    def __repr__(self) -> str:
        core, mem = self.reference
        power = f", {self.power_w(core, mem):.0f} W" if self.has_power else ""
        return (
            f"<Curve of {self.kernel} on {self.gpu_name}: "
            f"{self.time_ms(core, mem):.4g} ms{power} at {core:g}/{mem:g} MHz>"
        )

    @overload
    def time_ms(self, core_mhz: float, mem_mhz: float) -> float: ...
    @overload
    def time_ms(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> float | Floats: ...
    def time_ms(self, core_mhz: Values, mem_mhz: Values) -> Values:
        # Schedulers call this in their inner loop, where every further call would add a fifth.
        most_core_mhz, most_mem_mhz = self.pairs.most_mhz
        plain = type(core_mhz) in _PLAIN and type(mem_mhz) in _PLAIN
        if plain and LOWEST_MHZ < core_mhz < most_core_mhz and LOWEST_MHZ < mem_mhz < most_mem_mhz:
            if (power := self.power) is not None and core_mhz > power.ceiling_mhz:
                core_mhz = power.ceiling_mhz
            return self.time.formula.time_ms(core_mhz, mem_mhz)
        return self._run(*self._checked(core_mhz, mem_mhz)).time_ms

    def refined(
        self, core_mhz: ArrayLike, mem_mhz: ArrayLike, time_ms: ArrayLike, power_w: ArrayLike | None = None
    ) -> "Curve":
        """A new curve that has learnt from a measurement of one launch, or from arrays of them."""
        measured = (*self._checked(core_mhz, mem_mhz), checked("time_ms", time_ms))
        readings_w = np.nan if power_w is None else checked_watts("power_w", power_w)
        curve = self
        for row in np.broadcast(*measured, readings_w):
            fields = curve._refined(*map(float, row))
            fields |= {name: each.map(float) for name, each in fields.items() if isinstance(each, PowerCurve)}
            curve = replace(curve, **fields)
        return curve

    def next_clocks(self) -> ClockPair:
        """The pair at which one more timing would teach the most."""
        return self.time.next_clocks(self.pairs)

    def to_json(self) -> str:
        """The numbers of the formula in docs/library.md, for a scheduler in any language."""
        document = {
            "format": FORMAT,
            "format_version": self._format_version(),
            "kernel": self.kernel,
            "gpu": self.gpu_name,
            "launches": self.launches,
            "reference": self.reference._asdict(),
            "time": self.time.to_dict(),
            "power": self.power and self.power._asdict(),
            "pairs": self.pairs,
        }
        if self.reference_power:
            document["reference_power"] = self.reference_power._asdict()
        return json.dumps(document, allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes) -> "Curve":
        try:
            document = json.loads(text, parse_constant=_refuse_constant)
            if document["format"] != FORMAT or document["format_version"] not in FORMAT_VERSIONS:
                raise ValueError(
                    f"it is a {document['format']} of format version {document['format_version']}"
                )
            time = TimeCurve.from_dict(document["time"])
            return Curve(
                kernel=str(document["kernel"]),
                gpu_name=str(document["gpu"]),
                launches=checked("launches", document["launches"]),
                time=time._replace(formula=TimeFormula(**_numbers(time.formula._asdict()))),
                power=_power(document["power"]),
                reference=ClockPair(
                    **{name: checked(name, mhz) for name, mhz in document["reference"].items()}
                ),
                pairs=ClockPairs.of(document["pairs"]),
                reference_power=_power(document.get("reference_power")),
            )
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise DvfsError(
                f"This is not a {FORMAT} of format version 1 or 2: {cause}. "
                "Write it again with Curve.to_json."
            ) from error

    def _format_version(self) -> int:
        """The lowest that describes this curve, so that the simpler formula serves wherever it can."""
        formula, clocks = self.time.formula, self.pairs.arrays
        host_share = 1 - formula._replace(host=0.0).time_ms(*clocks) / formula.time_ms(*clocks)
        # Anchors at single timings only narrow the interval, so a reader may pass over them.
        has_repeats = any(Timings(*timing).repeats > 1 for timing in self.time.timings)
        has_more = self.reference_power or self.time.error.misfit or has_repeats
        return 2 if has_more or host_share.max() > NEGLIGIBLE else 1

    def _name(self, index: int) -> str:
        return self.kernel


_PLAIN = (float, int)


def _power(stored: dict[str, float] | None) -> PowerCurve | None:
    return None if stored is None else PowerCurve(**_numbers({"set_limit_w": stored["limit_w"]} | stored))


def _numbers(stored: dict[str, float]) -> dict[str, float]:
    return {name: float(checked(name, number, or_zero=True)) for name, number in stored.items()}


def _refuse_constant(constant: str) -> float:
    raise ValueError(f"it holds {constant}")
