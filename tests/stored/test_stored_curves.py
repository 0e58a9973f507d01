"""Curves that release 0.1.0 wrote, with what it answered. Never remake the file."""

import json
from pathlib import Path

import pytest

from dvfsmodel import Curve

STORED = json.loads((Path(__file__).parent / "1" / "curves.json").read_text())


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["curve"]["kernel"])
def test_a_stored_curve_answers_as_it_did(stored):
    curve = Curve.from_json(json.dumps(stored["curve"]))
    for answer in stored["answers"]:
        assert curve.predict(*answer[:2])[: len(answer)] == pytest.approx(answer, rel=1e-9)
    assert list(curve.best_clocks("energy", 0.1)) == stored["best"]
    assert Curve.from_json(curve.to_json()) == curve


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["curve"]["kernel"])
def test_a_stored_curve_still_learns_and_takes_a_limit(stored):
    curve = Curve.from_json(json.dumps(stored["curve"]))
    core, mem = curve.reference
    slower_ms = 1.05 * curve.time_ms(700, mem)
    assert curve.refined(700, mem, slower_ms).time_ms(700, mem) == pytest.approx(slower_ms, rel=0.03)
    limit_w = 0.95 * curve.power_w(core, mem)
    assert curve.with_power_limit(limit_w).power_w(core, mem) == pytest.approx(limit_w, rel=0.01)
