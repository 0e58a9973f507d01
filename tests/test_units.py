import pytest

from dvfsmodel.units import energy_text, time_range_text, time_text


@pytest.mark.parametrize(
    ("time_ms", "text"),
    [
        (0.0013, "1.30 µs"),
        (0.2497, "250 µs"),
        (0.9999, "1.00 ms"),
        (3570, "3.57 s"),
        (90e3, "90.0 s"),
        (36e5, "60.0 min"),
        (36e6, "10.0 h"),
    ],
)
def test_a_time_has_three_digits_in_a_fitting_unit(time_ms, text):
    assert time_text(time_ms) == text


def test_a_range_has_one_unit():
    assert time_range_text(0.9, 1.2) == "0.900 to 1.20 ms"


def test_energies():
    assert list(map(energy_text, (0.02, 32.75, 960311, 7.2e9))) == ["20.0 µJ", "32.8 mJ", "960 J", "2.00 kWh"]
