from dataclasses import replace

import pytest

import dvfsmodel
from tests.stored.test_stored import FIRST

PROFILES = {
    "counters": {"dram_bytes": 7e8, "warp_instructions": 1e8, "sm_activity": 0.95},
    "monitor": {"dram_utilisation": 0.1, "fp32_utilisation": 0.7, "sm_activity": 0.9},
    "bare": {},
}
# Watts at 1380 and 800 MHz, as the release that wrote the model gave them.
RELEASED = {
    ("counters", None): [169.0, 107.1],
    ("counters", 50.0): [50.0, 31.9],
    ("counters", 220.0): [220.0, 137.3],
    ("monitor", None): [165.5, 90.2],
    ("monitor", 50.0): [50.0, 29.6],
    ("monitor", 220.0): [220.0, 112.8],
    ("bare", None): [160.6, 92.6],
    ("bare", 50.0): [50.0, 29.9],
    ("bare", 220.0): [220.0, 119.0],
}


@pytest.mark.parametrize(("kind", "reading_w"), RELEASED)
def test_a_stored_models_power_stays_within_five_percent(kind, reading_w):
    at = {"core_mhz": 1380, "mem_mhz": 877, "time_ms": 1.0, "power_w": reading_w}
    curve = dvfsmodel.load(FIRST / "gbdt").curve(dvfsmodel.Profile(kernel="k", **at, **PROFILES[kind]))
    assert curve.power_w([1380, 800], 877) == pytest.approx(RELEASED[kind, reading_w], rel=0.05)


def test_a_stored_model_refits_a_sweep_as_it_did():
    rows = [
        dvfsmodel.Profile(kernel="k", core_mhz=core, mem_mhz=877, time_ms=1380 / core, power_w=power_w)
        for core, power_w in ((1380, 220), (1200, 215), (1000, 150), (800, 145))
    ]
    curve = dvfsmodel.load(FIRST / "gbdt").curve(replace(rows[0], other_clocks=tuple(rows[1:])))
    assert curve.power_w([1380, 1100, 500], 877) == pytest.approx([233.2, 177.4, 116.5], rel=0.02)
