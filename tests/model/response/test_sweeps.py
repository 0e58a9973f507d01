from dataclasses import replace

import pytest

from dvfsmodel.model.response.levels import Level, levels
from dvfsmodel.model.response.reduction import reduced
from dvfsmodel.model.response.signals import signals
from dvfsmodel.model.response.sweeps import sweeps_of
from dvfsmodel.profiles.columns import Columns
from tests.model.response.cards import FMA, STREAM, V100, swept


def test_a_clock_that_only_wobbled_is_no_sweep():
    assert sweeps_of([swept(FMA, 1e4, (1380, 1365))]) == []


@pytest.mark.parametrize("level", Level)
def test_a_reduced_profile_is_of_that_level_and_holds_no_other_row(level):
    [seen] = reduced([swept(replace(STREAM, power_w=150.0), 900)], V100, level)
    assert levels(Columns([seen])).tolist() == [level] and seen.other_clocks == ()
    assert (seen.dram_bytes is None) == (level > Level.counters)
    if level < Level.power:
        assert signals(Columns([seen]), V100).dram == pytest.approx([0.91])
