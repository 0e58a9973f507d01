"""Training examples: one row of a sweep seen as the profile, and the kernel's times at the other clocks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_formula import Terms
from dvfsmodel.datasets.families import family
from dvfsmodel.model.response.levels import Level, levels
from dvfsmodel.model.response.reduction import reduced
from dvfsmodel.model.response.signals import Signals, signals
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

OTHER_BASES, TARGETS = 4, 12  # for each kernel; more would be near copies
MOST_VARIED = 160  # kernels
HALVING_EXCESS = 0.03  # in log time
FIRST_ROW_SHARE = 0.6  # of a kernel's weight: most profiles are taken at the default clocks
# Of an example that is cut down to a poorer level. Few people time a single kernel without counters.
REDUCED_KERNEL_EMPHASIS, REDUCED_PROGRAM_EMPHASIS = 0.1, 0.7


class Examples(NamedTuple):
    """Clocks and times are (targets, examples), in logarithms against the example's own row, target 0."""

    seen: Signals
    family: Any
    core: Floats  # the own row's clock over the target's
    mem: Floats
    log_time: Floats
    weight: Floats  # for each target; a kernel's add up to 1 at each level
    emphasis: Floats  # a further factor: less for a faulty row, and at a level that it was cut down to

    @property
    def importance(self) -> Floats:
        return self.emphasis * self.weight

    def misses(self, shapes: Floats) -> Floats:
        predicted = Terms(shapes, self.core, self.mem).log_time
        return np.asarray(self.log_time - (predicted - predicted[0]))

    def misses_and_slopes(self, shapes: Floats) -> tuple[Floats, Floats]:
        terms = Terms(shapes, self.core, self.mem)
        slopes = terms.slopes()
        return self.log_time - (terms.log_time - terms.log_time[0]), slopes - slopes[:, :1]

    def weighted(self, factor: Floats | float) -> "Examples":
        return self._replace(weight=self.weight * factor)

    def without_padding(self) -> "Examples":
        """For speed. These cannot be joined to others."""
        used = slice(np.flatnonzero(self.weight.any(axis=1)).max() + 1)
        return Examples(self.seen, self.family, *(each[used] for each in self[2:]))

    def take(self, chosen: Any) -> "Examples":
        at = np.arange(len(self.family))[chosen]
        return Examples(Signals(*(each[at] for each in self.seen)), *(each.take(at, -1) for each in self[1:]))


def joined(parts: Sequence[Examples]) -> Examples:
    seen, *others = zip(*parts, strict=True)
    return Examples(Signals(*map(np.concatenate, zip(*seen, strict=True))), *map(np.hstack, others))


def examples_of(sweeps: Sequence[Profile], gpu: Gpu, most_varied: int = MOST_VARIED) -> Examples:
    """Any row may be a user's profile, at any level of information; the first row is the likeliest."""
    bases, tables, factors = [], [], []
    # Of many kernels the first rows say enough, so only some also give their other rows and poorer levels.
    varied = set(_spread(list(range(len(sweeps))), most_varied, 0))
    for turn, sweep in enumerate(sweeps):
        rows = sorted(sweep.other_clocks, key=lambda row: (row.mem_mhz, row.core_mhz, row.time_ms))
        columns = Columns(rows := [sweep, *rows])
        table, others = np.log([columns.core_mhz, columns.mem_mhz, columns.time_ms]), []
        if is_varied := turn in varied:
            level = levels(columns)
            others = _spread(np.flatnonzero(level == level[0])[1:].tolist(), OTHER_BASES, turn)
        shares = {base: (1 - FIRST_ROW_SHARE) / len(others) for base in others}
        for base, share in ({0: 1 - sum(shares.values())} | shares).items():
            targets = _spread([at for at in range(len(rows)) if at != base], TARGETS, turn + base)
            padding = TARGETS - len(targets)  # with the example's own row, which has no weight
            core, mem, time = table[:, [base, *targets, *[base] * padding]] - table[:, [base]]
            tables.append([-core, -mem, time, [0, *[share / len(targets)] * len(targets), *[0] * padding]])
            bases.append(rows[base])
            # To save time, one other row stands for all of them at the poorer levels.
            factors.append(is_varied if base == 0 else len(others) * (base == others[turn % len(others)]))
    families, stands_for = np.array([family(base.kernel) for base in bases]), np.array(factors)
    core, mem, time, weight = np.array(tables).transpose(1, 2, 0).copy()
    own = Examples(
        signals(Columns(bases), gpu), families, core, mem, time, weight, _reachable(core, mem, time)
    )
    emphasis = own.emphasis * np.where(
        own.seen.program > 0, REDUCED_PROGRAM_EMPHASIS, REDUCED_KERNEL_EMPHASIS
    )
    parts, has_power = [own], Columns(bases).power_w > 0
    for poorer in Level:
        richer = (own.seen.level < poorer) & (stands_for > 0) & (has_power | (poorer != Level.power))
        if richer.any():
            seen = signals(Columns(reduced([bases[at] for at in np.flatnonzero(richer)], gpu, poorer)), gpu)
            parts.append(
                own.weighted(stands_for)._replace(emphasis=emphasis).take(richer)._replace(seen=seen)
            )
    return joined(parts)


def _reachable(core: Floats, mem: Floats, log_time: Floats) -> Floats:
    """Toward 0 for a row that has slowed by more than its lower core clock explains, as no curve does."""
    lower = core[:, None] - core
    excess = (log_time[:, None] - log_time - lower) * (lower > 0) * (mem[:, None] == mem)
    shares = 1 / (1 + (excess.max(axis=1) / HALVING_EXCESS) ** 4)
    return np.asarray(shares * shares[0])


def _spread(items: list[int], most: int, turn: int) -> list[int]:
    """At most so many, evenly spaced, and other ones at each turn."""
    if len(items) <= most:
        return items
    return [items[(turn + step * len(items) // most) % len(items)] for step in range(most)]
