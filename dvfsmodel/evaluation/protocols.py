"""Ways to test time at other clocks. Each takes a fold, and yields its methods' answers.

Every answer of ours comes from `Model.fit` and `Model.curve`, as those of `train` and `predict` do.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.curves.curve import Curve
from dvfsmodel.evaluation.baselines import fit_paper, inverse_clock_ms, paper_ms, roofline_ms
from dvfsmodel.model.model import Model, SoundProfiles
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response.clock_response import PART, ClockResponse
from dvfsmodel.model.response.levels import Level, levels
from dvfsmodel.model.response.reduction import reduced
from dvfsmodel.model.response.sweeps import sweeps_of
from dvfsmodel.model.rows import sound_profiles
from dvfsmodel.model.settings import ALGORITHMS, Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.cross_validation import without_timing
from dvfsmodel.training.folds import Fold
from dvfsmodel.training.priors.building import without_card

LOW_SHARE = 0.4  # of each swept range, from its bottom
SECOND_ROW_SHARE = 0.55  # of the first row's core clock


class Answer(NamedTuple):
    """One method's times for each row of a sweep."""

    method: str
    sweep: Profile
    time_ms: Floats
    log_error: Floats | None = None
    given: Sequence[int] = (0,)  # the rows whose times it was told
    power_w: Floats | None = None


Protocol = Callable[[Fold, Gpu], Iterator[Answer]]


def beside_baselines(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """The paper's protocol: from one profile, and with timings at the two far corners."""
    algo, model = fold.settings.algo, _trained(fold.training, gpu, fold.settings)
    counted = [sweep for sweep in sweeps_of(fold.training) if sweep.dram_bytes is not None]
    paper = {name: fit_paper(name, counted, fold.settings.seed) for name in ALGORITHMS if counted}
    for sweep in fold.scored:
        yield _answer(algo, model, sweep)
        yield _answer(f"{algo} + corner timings", model, sweep, timed=_corners(sweep))
        yield Answer("1/clock", sweep, inverse_clock_ms(sweep))
        yield Answer("roofline", sweep, roofline_ms(sweep, gpu))
        yield from (
            Answer(f"paper {name.upper()}", sweep, paper_ms(each, sweep)) for name, each in paper.items()
        )


def whole_programs(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """From the row at the top clock: as it is, cut down to its time and power, and with a second row."""
    model = _trained(fold.training, gpu, fold.settings)
    for sweep in map(_from_top_clock, fold.scored):
        [bare] = reduced([sweep], gpu, max(Level.power, Level(levels(Columns([sweep]))[0])))
        bare = replace(
            bare,
            **{name: getattr(sweep, name) for name in ("requested_core_mhz", "power_limit_w", "core_is_cap")},
        )
        core_mhz = _clocks(sweep)[0]
        second = 1 + int(abs(core_mhz[1:] - SECOND_ROW_SHARE * _set_core_mhz(sweep)).argmin())
        yield _answer("one row", model, sweep, with_power=True)
        yield _answer("its time and power alone", model, sweep, seen=bare, with_power=True)
        yield _answer("two rows", model, sweep, timed=[second], with_power=True)
        yield Answer("1/clock", sweep, inverse_clock_ms(sweep))


def by_level(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """From all that the first row knows, and from each poorer kind of profile made of it."""
    model = Model.fit(fold.training, gpu, fold.settings)
    for sweep, own in zip(fold.scored, levels(Columns(fold.scored)), strict=True):
        for level in list(Level)[own:]:
            [seen] = reduced([sweep], gpu, level)
            if level != Level.power or seen.power_w:
                yield _answer(level.name, model, sweep, seen=seen)
        yield _answer("time + corner timings", model, sweep, seen=seen, timed=_corners(sweep))
        if own == Level.counters and not gpu.is_guess:
            yield _from_counts(model, sweep)


def from_any_pair(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """Each row in turn is the profile."""
    model = _trained(fold.training, gpu, fold.settings)
    for sweep in fold.scored:
        for at, row in enumerate(sweep.rows):
            yield _answer(fold.settings.algo, model, sweep, seen=row)._replace(given=(at,))


def with_timings(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """More timings: at the pairs that the curve asks for, at the corners, at random, and everywhere."""
    model, random = _trained(fold.training, gpu, fold.settings), np.random.default_rng(fold.settings.seed)
    for sweep in fold.scored:
        pairs = [ClockPair(*pair) for pair in zip(*_clocks(sweep), strict=True)]
        asked: list[int] = []
        shuffled = random.permutation(range(1, len(pairs))).tolist()
        for count in (1, 2):
            asked.append(pairs.index(_curve(model, sweep, sweep, asked).time.next_clocks(pairs)))
            yield _answer(f"{count} asked for", model, sweep, timed=asked)
            yield _answer(f"{count} at random", model, sweep, timed=shuffled[:count])
        yield _answer("corners", model, sweep, timed=_corners(sweep))
        yield _answer("every pair", model, sweep, timed=shuffled)


def at_low_clocks(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """Only the lowest clocks are scored, with and without them in training."""
    clocks = np.hstack([_clocks(sweep) for sweep in sweeps_of(fold.training) + fold.scored])
    lowest_kept = clocks.min(axis=1) + LOW_SHARE * np.ptp(clocks, axis=1)

    def split(sweep: Profile, low: bool) -> Profile:
        is_low = (lowest_kept > _clocks(sweep).T).any(axis=1)
        kept = (row for row, flag in zip(sweep.other_clocks, is_low[1:], strict=True) if flag == low)
        return replace(sweep, other_clocks=tuple(kept))

    # The shipped prior has seen the public cards' low clocks, so the card is left out of it.
    settings = without_card(gpu.name, fold.settings, [PART])
    high = [split(sweep, low=False) for sweep in sweeps_of(fold.training)]
    for method, training in ("low clocks left out", high), ("low clocks in training", fold.training):
        model, scored = _trained(training, gpu, settings), (split(sweep, low=True) for sweep in fold.scored)
        yield from (_answer(method, model, sweep) for sweep in scored if sweep.other_clocks)


def carried_over(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """The card is left out of the prior. Then it gives no sweep, or its other kernels' sweeps."""
    settings = without_card(gpu.name, fold.settings, [PART])
    for method, training in ("carried over", []), ("trained on the card", fold.training):
        model = _trained(training, gpu, settings)
        yield from (_answer(method, model, sweep) for sweep in fold.scored)
    yield from (Answer("1/clock", sweep, inverse_clock_ms(sweep)) for sweep in fold.scored)


def ablation(fold: Fold, gpu: Gpu) -> Iterator[Answer]:
    """What the card's own adjustment adds to the pooled physics, and what the learners add to that."""
    models = {algo: _trained(fold.training, gpu, replace(fold.settings, algo=algo)) for algo in ALGORITHMS}
    trained, shared = models[fold.settings.algo], Prior(fold.settings.prior(PART).shared)
    physics = {"pooled physics": ClockResponse.of(shared, gpu), "physics of the card": trained.response}
    bare = {name: replace(trained, response=replace(each, corrections=())) for name, each in physics.items()}
    for method, model in (bare | models).items():
        yield from (_answer(method, model, sweep) for sweep in fold.scored)


PROTOCOLS: dict[str, Protocol] = {
    "time": beside_baselines,
    "programs": whole_programs,
    "levels": by_level,
    "any-pair": from_any_pair,
    "timings": with_timings,
    "low-clocks": at_low_clocks,
    "carried-over": carried_over,
    "ablation": ablation,
}


def _trained(workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> Model:
    return Model.fit(workloads, gpu, settings, absolute_time=False)


def _curve(model: Model, sweep: Profile, seen: Profile, timed: Sequence[int]) -> Curve:
    """Where `predict` would refuse the timings as contradictory, the first row is scored alone."""
    profile = replace(seen, other_clocks=tuple(sweep.rows[at] for at in timed))
    sound, _ = sound_profiles([profile], model.gpu, drop_unsound=True)
    return model.curves(SoundProfiles.of(Columns(sound or [replace(seen, other_clocks=())])))[0]


def _answer(
    method: str,
    model: Model,
    sweep: Profile,
    *,
    seen: Profile | None = None,
    timed: Sequence[int] = (),
    with_power: bool = False,
) -> Answer:
    """The model sees one row, the first unless another is given, and the times of the `timed` rows."""
    at: Any = _curve(model, sweep, seen or sweep, timed).predict(*_clocks(sweep))
    log_error = np.log(at.time_high_ms / at.time_low_ms) / 2
    return Answer(method, sweep, at.time_ms, log_error, (0, *timed), at.power_w if with_power else None)


def _from_counts(model: Model, sweep: Profile) -> Answer:
    """The slowdown from counts and an estimated time, as from source. Absolute time is scored elsewhere."""
    curve, (core, mem) = model.curve(without_timing(sweep)).time, _clocks(sweep)
    estimated_ms = curve.time_ms(core, mem)
    time_ms = estimated_ms / estimated_ms[0] * sweep.time_ms
    return Answer("counts, no time", sweep, time_ms, curve.slowdown_log_error(core, mem, (core[0], mem[0])))


def _clocks(sweep: Profile) -> Floats:
    return np.array([(row.core_mhz, row.mem_mhz) for row in sweep.rows], dtype=np.float64).T


def _corners(sweep: Profile) -> list[int]:
    """The rows at (lowest core, highest memory) and (highest core, lowest memory), the first row aside."""
    core, mem = _clocks(sweep)
    lowest_core, lowest_mem = int(np.lexsort((-mem, core))[0]), int(np.lexsort((mem, -core))[0])
    return sorted({lowest_core, lowest_mem if np.ptp(mem) else 0} - {0})


def _set_core_mhz(row: Profile) -> float:
    return row.requested_core_mhz or row.core_mhz or 0


def _from_top_clock(sweep: Profile) -> Profile:
    rows = (replace(row, other_clocks=()) for row in sweep.rows)
    first, *others = sorted(rows, key=lambda row: (row.mem_mhz, _set_core_mhz(row)), reverse=True)
    return replace(first, other_clocks=tuple(others))
