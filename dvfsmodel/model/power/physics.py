"""The physics of a card's power, in units that carry from one card to another."""

from typing import NamedTuple

import numpy as np

from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import NO_LIMIT, READING_ERROR, PowerCurve
from dvfsmodel.model.power.activity import ACTIVE, DRAM, ISSUE, UNITS, Activity
from dvfsmodel.model.power.readings import Points
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import fmax, fmin, isnan, minimum, where

HIGHEST_KNEE = 0.97
LEAST_WORK = 0.002  # of the SMs' scale, so that a reading can raise the work of a kernel that seemed idle
JOB_MS = 2000  # work that lasts longer has phases which the card's power control tells apart
_NEWTON_STEPS = 5


class Scale(NamedTuple):
    """What the shares in `Physics` are shares of."""

    core_mhz: float
    core_w: float  # at that clock
    board_w: float
    mem_w_per_mhz: float


class Physics(NamedTuple):
    """Floats, or columns of them while many trials are fitted at once."""

    knee: Values  # the share of the scale's clock up to which the voltage is flat
    rise: Values  # of the voltage from there to the scale's clock: the straight part
    bend: Values  # and the part that grows with the square of the distance
    board: Values
    memory: Values  # keeping the memory clock running
    leak: Values
    active: Values  # these ten are what each unit adds when it is fully busy
    dram: Values
    issue: Values
    fp32: Values
    fp64: Values
    fp16: Values
    tensor: Values
    shared: Values
    l1: Values
    l2: Values
    guessed_dram: Values  # times the typical use of DRAM, for a profile that does not give it
    # Where a reading differs from the estimate, the SMs' work changes by some factor, and each other term
    # by this power of it. No fit moves these: one card's kernels, or synthetic ones, give worse values.
    idle_give: Values
    active_give: Values
    dram_give: Values
    guessed_active_give: Values  # where the profile does not say how busy the unit was
    guessed_dram_give: Values
    # Above idle, how much more than its mean the card allows for when it holds work to a limit.
    kernel_swing: Values
    job_swing: Values
    quiet_swing: Values  # more for a job, times the share of the card's rating that it leaves unused
    lowest: Values  # the share of the scale's clock under which no limit pushes the card

    @property
    def unit_shares(self) -> Floats:
        """Along the last axis."""
        first = self._fields.index(UNITS[0])
        shares = self[first : first + len(UNITS)]
        return np.hstack(shares) if isinstance(self.knee, np.ndarray) else np.array(shares)

    def curves(self, scale: Scale, activity: Activity, at: Points) -> PowerCurve:
        """The estimate from each kernel's activity at one point."""
        knee = minimum(self.knee, HIGHEST_KNEE)
        span_mhz = (1 - knee) * scale.core_mhz
        core_w = scale.core_w / (1 + self.rise + self.bend) ** 2
        busy = activity.completed.T
        dram = busy[DRAM] * where(isnan(activity.seen.T[DRAM]), self.guessed_dram, 1)
        work = LEAST_WORK + self.unit_shares[..., ISSUE:] @ busy[ISSUE:]
        job_swing = self.job_swing + self.quiet_swing * fmax(
            1 - at.power_w / fmin(at.power_limit_w, scale.board_w), 0
        )
        return PowerCurve(
            board_w=self.board * scale.board_w,
            mem_w_per_mhz=self.memory * scale.mem_w_per_mhz,
            leak_w=self.leak * core_w,
            core_w_per_mhz=busy[ACTIVE] * (self.active * core_w / scale.core_mhz),
            core_mj=work * (at.time_ms * at.core_mhz) * (core_w / scale.core_mhz),
            mem_mj=dram * at.time_ms * at.mem_mhz * (self.dram * scale.mem_w_per_mhz),
            knee_mhz=knee * scale.core_mhz,
            rise_per_mhz=self.rise / span_mhz,
            rise_per_mhz2=self.bend / span_mhz**2,
            limit_w=NO_LIMIT,
            ceiling_mhz=NO_LIMIT,
            timed_mhz=at.core_mhz,
            anchor_core_mhz=at.core_mhz,
            anchor_mem_mhz=at.mem_mhz,
            anchor_error=READING_ERROR,
            core_error=0.0,
            mem_error=0.0,
            error_exponent=1.0,
            peak_ratio=1 + where(at.time_ms > JOB_MS, job_swing, self.kernel_swing),
            lowest_mhz=self.lowest * scale.core_mhz,
        )

    def anchored(self, curves: PowerCurve, activity: Activity, at: Points) -> PowerCurve:
        """Through the power at each kernel's point. The less certain a term is, the more it gives."""
        guessed = isnan(activity.seen).T
        terms_w = curves.terms_w(at.core_mhz, at.mem_mhz, at.time_ms)
        gives = np.empty_like(terms_w)
        gives[:3], gives[4] = self.idle_give, 1.0
        gives[3] = where(guessed[ACTIVE], self.guessed_active_give, self.active_give)
        # Traffic that comes without the SMs' activity was seldom measured, but worked out from shapes.
        counted_give = where(guessed[ACTIVE], self.guessed_active_give, self.dram_give)
        gives[5] = where(guessed[DRAM], self.guessed_dram_give, counted_give)
        log_scales = np.zeros(terms_w.shape)
        scaled_w, total_w = terms_w, terms_w.sum(axis=0)
        for _ in range(_NEWTON_STEPS):
            step = np.log(at.power_w / total_w) * total_w / (gives * scaled_w).sum(axis=0)
            log_scales += gives * minimum(step, 3)  # up from almost no work, a full step overshoots
            scaled_w = terms_w * np.exp(log_scales)
            total_w = scaled_w.sum(axis=0)
        return curves.scaled(np.exp(log_scales) * (at.power_w / total_w))


# Round guesses for the fits to start from: a card at its rating, with a quarter of it drawn when idle.
GUESS = Physics(
    knee=0.7, rise=0.2, bend=0.1, board=0.07, memory=0.15, leak=0.1,
    active=0.12, dram=0.6, issue=0.3, fp32=0.2, fp64=0.25, fp16=0.15, tensor=0.5,
    shared=0.1, l1=0.12, l2=0.25, guessed_dram=1.0,
    idle_give=0.002, active_give=0.05, dram_give=0.2, guessed_active_give=0.6, guessed_dram_give=1.6,
    kernel_swing=0.012, job_swing=0.06, quiet_swing=0.6, lowest=0.125,
)  # fmt: skip
