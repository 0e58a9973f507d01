import numpy as np
import pytest

from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.curves.power_limit import under_limit
from tests.curves.fleets import varied_fleet

LOWEST, TOP, MEM = 135.0, 1380.0, 877.0


@pytest.fixture(scope="module")
def fleet():
    return varied_fleet("v100")


def running(curve, limit_w):
    """The clock and the power with the clock left to the card."""
    power = under_limit(curve.time, curve.power, limit_w, LOWEST, TOP)
    core_mhz = power.running_mhz(TOP, MEM)
    return core_mhz, power.power_w(TOP, MEM, curve.time.time_ms(core_mhz, MEM))


def test_a_limit_under_the_reading_holds_the_clock_below_the_timed_one(fleet):
    core_mhz, power_w = running(fleet[0], 100.0)
    assert type(core_mhz) is float
    assert LOWEST < core_mhz < TOP
    assert 95 < power_w <= 100.01


def test_the_clock_rises_with_the_limit(fleet):
    clocks = np.array([running(fleet, limit_w)[0] for limit_w in np.arange(20.0, 300, 7)])
    assert (np.diff(clocks, axis=0) >= 0).all()
    assert (clocks[0] == np.maximum(LOWEST, fleet.power.lowest_mhz)).all()
    assert (clocks[-1] == TOP).all()


def test_a_card_that_cannot_get_under_its_limit_draws_more_at_its_lowest_clock(fleet):
    assert running(fleet[3], 10.0) == running(fleet[3], 15.0)
    assert running(fleet[3], 10.0)[1] > 15


def test_no_limit_undoes_a_limit(fleet):
    held = under_limit(fleet.time, fleet.power, 80.0, LOWEST, TOP)
    free = under_limit(fleet.time, held, NO_LIMIT, LOWEST, TOP)
    assert (free.ceiling_mhz == NO_LIMIT).all()
    assert free.power_w(TOP, MEM, fleet.time.time_ms(TOP, MEM)) == pytest.approx(fleet.power_w(TOP, MEM))


def test_each_kernel_of_a_fleet_can_have_its_own_limit(fleet):
    limits_w = np.linspace(70, 140, len(fleet))
    singly = [running(curve, limit_w)[0] for curve, limit_w in zip(fleet, limits_w, strict=True)]
    assert running(fleet, limits_w)[0] == pytest.approx(singly)


def test_a_job_with_busy_stretches_is_held_with_its_mean_under_the_limit(fleet):
    curve = fleet[0]
    steady, bursty = (
        under_limit(curve.time, curve.power._replace(peak_ratio=ratio), 110.0, LOWEST, TOP)
        for ratio in (1, 1.2)
    )
    assert bursty.ceiling_mhz < steady.ceiling_mhz
    assert bursty.limit_w < steady.limit_w == pytest.approx(110, rel=1e-3)
