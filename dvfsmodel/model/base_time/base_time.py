"""Absolute time at the default clocks, from counts or from a measurement on another card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.errors import DvfsError
from dvfsmodel.model.base_time.activity import activity, placed
from dvfsmodel.model.base_time.costs import LAUNCH, RATES, costs_from
from dvfsmodel.model.base_time.errors import Errors, error_drivers, guess_variance
from dvfsmodel.model.base_time.estimator import MIN_KERNELS, Estimator
from dvfsmodel.model.base_time.examples import counted_examples, interpreted_examples, tensor_clock_ratio
from dvfsmodel.model.base_time.interpreted import Seen
from dvfsmodel.model.base_time.retarget import Retargeting
from dvfsmodel.model.base_time.work import by_kind, work_of
from dvfsmodel.model.prior import Layer
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats, quickest_columns
from dvfsmodel.profiles.elementwise import anywhere, where
from dvfsmodel.profiles.profile import Profile

SUFFICIENT_COUNTS = ("warp_instructions", "dram_bytes", "fp32_flops", "fp64_flops", "tensor_flops")


@dataclass(frozen=True, eq=False)
class BaseTime:
    from_counters: Estimator
    from_source: Estimator
    retargeting: Retargeting
    counted_kernels: int  # how many each was fitted to on this card
    interpreted_kernels: int
    tensor_clock_ratio: float  # Hopper lowers its own core clock while the tensor cores run
    stream_launch_ms: float = 0.0  # what a launch from a `main` takes more than one in a graph, as ours are

    @classmethod
    def of(cls, layers: Layer) -> Self:
        """The part as a card's layers of the prior have it."""
        return cls(
            estimator_of(layers, "counters"),
            estimator_of(layers, "source"),
            Retargeting.from_dict(layers["retargeting"]),
            layers.get("counters_kernels", 0),
            layers.get("source_kernels", 0),
            layers.get("tensor_clock_ratio", 1.0),
            layers.get("stream_launch_ms", 0.0),
        )

    @classmethod
    def fit(cls, workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> Self:
        prior = settings.prior("base_time")
        if settings.synthetic == "only":
            workloads = [workload for workload in workloads if workload.synthetic]
        counted, interpreted = counted_examples(workloads, gpu), interpreted_examples(workloads, gpu)
        layers = prior.of(gpu)
        for kind, kernels in ("counters", counted), ("source", interpreted):
            # Kernels that the card's own costs came from must not count twice, so these then replace them.
            seen = sum(family(kernel.kernel) in prior.families for kernel in kernels)
            if layers.get(f"{kind}_kernels") and seen >= max(MIN_KERNELS, len(kernels) / 2):
                layers[f"{kind}_costs"] = prior.shared[f"{kind}_costs"]
        start = cls.of(layers)
        from_counters = start.from_counters.trained(counted, gpu, settings)
        costs = start.from_source.costs
        if len(interpreted) < len(counted):
            costs = with_rates_of(costs, from_counters.costs, costs_from(prior.of(gpu)["counters_costs"]))
        return replace(
            start,
            from_counters=from_counters,
            from_source=replace(start.from_source, costs=costs).trained(interpreted, gpu, settings),
            counted_kernels=max(len(counted), start.counted_kernels),
            interpreted_kernels=max(len(interpreted), start.interpreted_kernels),
            tensor_clock_ratio=tensor_clock_ratio(counted + interpreted, gpu) or start.tensor_clock_ratio,
        )

    @property
    def verified(self) -> str:
        """What a time from source rests on, for this card."""
        if self.interpreted_kernels:
            return f"fitted to {self.interpreted_kernels} kernels timed on this card"
        if self.counted_kernels:
            return "rates from this card's counters; checked from source on H100 and H200 only"
        return "data-sheet rates; checked from source on H100 and H200 only"

    def estimate(self, profiles: Sequence[Profile], gpu: Gpu) -> tuple[list[Profile], Floats]:
        """The profiles with a time and its activity at the default clocks, and the 90% error in log time."""
        timed, log_error = list(profiles), np.zeros(len(profiles))
        for kind, places in by_kind(profiles).items():
            columns = quickest_columns([profiles[place] for place in places])
            fields, log_error[places] = self._estimated(columns, gpu, is_source=kind == "source")
            for place, profile in zip(places, placed(columns.profiles, gpu, fields), strict=True):
                timed[place] = profile
        return timed, log_error

    def retarget(self, profiles: Sequence[Profile], source: Gpu, target: Gpu) -> tuple[list[Profile], Floats]:
        """Timed profiles of `source` as they would be on `target` at its default clocks, and the error."""
        return self.retargeting.moved(profiles, source, target)

    def to_dict(self) -> dict[str, Any]:
        parts = ("from_counters", "from_source", "retargeting")
        return vars(self) | {name: getattr(self, name).to_dict() for name in parts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        estimators = {name: Estimator.from_dict(stored[name]) for name in ("from_counters", "from_source")}
        return cls(**{**stored, **estimators, "retargeting": Retargeting.from_dict(stored["retargeting"])})

    def _estimated(self, columns: Columns, gpu: Gpu, is_source: bool) -> tuple[dict[str, Floats], Floats]:
        _check_counts(columns)
        estimator = self.from_source if is_source else self.from_counters
        core_ratio = where(columns.tensor_flops > 0, self.tensor_clock_ratio, 1)
        work = work_of(columns, gpu).at(core_ratio, columns.full(1))
        demands, physical_ms = estimator.priced(work)
        working_ms = time_ms = estimator.corrected_ms(work, demands, physical_ms)
        variance = estimator.errors.of(error_drivers(columns, work, demands, physical_ms)) ** 2
        if is_source:
            seen = Seen(columns)
            time_ms = working_ms + np.ceil(work.placement.waves) * seen.path_wait_ms
            is_in_stream = columns.column(profile.launch_from == "main" for profile in columns.profiles)
            stream_ms = self.stream_launch_ms * is_in_stream
            time_ms, demands[LAUNCH] = time_ms + stream_ms, demands[LAUNCH] + stream_ms
            variance = variance * (working_ms / time_ms) ** 2 + seen.count_log_error**2
        fields = activity(columns, work, demands, time_ms, gpu) | {"time_ms": time_ms}
        variance += guess_variance(gpu, fields["dram_utilisation"], self.retargeting.guess_errors)
        return fields, np.sqrt(variance)


def estimator_of(layers: Layer, kind: str) -> Estimator:
    learner = layers.get(f"{kind}_learner")
    errors = Errors(**layers.get(f"{kind}_errors", {}))
    return Estimator(costs_from(layers[f"{kind}_costs"]), errors, (learner,) if learner else ())


def with_rates_of(source_costs: Floats, counter_costs: Floats, before: Floats) -> Floats:
    """What counters taught about a card's rates holds for the interpreter's counts too."""
    return source_costs * np.divide(counter_costs, before, np.ones_like(before), where=RATES & (before > 0))


def _check_counts(columns: Columns) -> None:
    uncounted = np.isnan([getattr(columns, name) for name in SUFFICIENT_COUNTS]).all(axis=0)
    if anywhere(uncounted):
        raise DvfsError(
            f"'{columns.profiles[int(uncounted.argmax())].kernel}' has no time, and no count of instructions "
            "or DRAM traffic to estimate one from. Give the profiler's timing file as well."
        )
