import numpy as np
import pytest

from dvfsmodel.device.power import Power, Reading, is_settled, mean_power


def trace(phase_s, seconds=0.45, sensor_w=400):
    """A card that goes from 100 to 400 W at time zero, with sensors that step every 100 ms."""
    readings = []
    for at_s in np.arange(0.001, seconds, 0.004):
        stepped_s = (at_s - phase_s) // 0.1 * 0.1 + phase_s
        energy_j = 1000 + stepped_s * (400 if stepped_s > 0 else 100)
        readings.append(Reading(at_s, energy_j, sensor_w if stepped_s > 0.025 else 100))
    return readings


@pytest.mark.parametrize("phase_s", np.arange(0, 0.1, 0.013))
def test_power_is_right_wherever_the_steps_fall(phase_s):
    power = mean_power(trace(phase_s))
    assert power.watts == pytest.approx(400, rel=0.02)
    assert power.sampled_w == 400
    assert power.doubt is None


def test_a_window_too_short_for_the_counter_reads_as_unknown_and_not_zero():
    assert mean_power(trace(0.05, seconds=0.09)).watts is None


def test_a_step_that_was_seen_late_is_not_used():
    stalled = [each for each in trace(0.05) if not 0.04 < each.at_s < 0.09]
    assert mean_power(stalled).counter_w == pytest.approx(400, rel=0.02)


def test_sensors_that_disagree_are_flagged():
    power = mean_power(trace(0.05, sensor_w=300))
    assert power.watts == pytest.approx(400, rel=0.02)
    assert "300 W" in power.doubt


def test_a_card_without_a_counter_uses_the_sensor():
    assert mean_power([each._replace(energy_j=None) for each in trace(0.05)]).watts == 400


@pytest.mark.parametrize(
    ("before_w", "now_w", "windows", "settled"),
    [
        (827, 826, 13, False),
        (740, 690, 1, False),
        (694, 697, 1, True),
        (704, 703, 1, False),
        (704, 703, 9, True),
    ],
)
def test_power_has_settled_when_it_is_steady_and_keeps_to_the_limit(before_w, now_w, windows, settled):
    assert is_settled(Power(before_w, None), Power(now_w, None), 700, windows) == settled
