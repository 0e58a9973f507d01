from dataclasses import replace

import pytest

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.collector.inputs import kernels_to_collect
from dvfsmodel.collector.plan import parse_shard
from dvfsmodel.collector.settings import chosen, sweep
from dvfsmodel.device.options import Setting
from dvfsmodel.errors import DvfsError

TWO_MEMORY_CLOCKS = [ClockPair(core, 5000) for core in range(300, 1801, 100)] + [
    ClockPair(core, 3000) for core in range(300, 1501, 100)
]


GPU = replace(get_gpu("a100"), mem_clocks_mhz=(3000, 5000))


@pytest.mark.parametrize("name", ["v100", "p100", "a100", "h100"])
def test_a_sweep_is_even_starts_at_the_default_and_locks_no_lone_memory_clock(name):
    gpu = get_gpu(name)
    plan = sweep(gpu)
    cores = sorted(request.core_mhz for request in plan)
    assert plan[0].core_mhz == gpu.default_core_mhz
    assert {request.mem_mhz for request in plan} == {None}
    assert len(set(cores)) == 8
    assert set(cores) <= set(gpu.core_clocks_mhz)
    assert cores[-1] == max(gpu.core_clocks_mhz)
    assert max(b - a for a, b in zip(cores, cores[1:], strict=False)) < (cores[-1] - cores[0]) / 4  # noqa: RUF007


def test_hoppers_deferred_memory_clock_is_never_planned():
    pairs = [ClockPair(1980, 2619), ClockPair(1980, 1593)]
    with pytest.raises(DvfsError, match=r"--mem 1593 cannot be set.*2619"):
        chosen(get_gpu("h100"), pairs, [], [1593])


def test_a_clock_that_is_not_listed_gets_its_neighbours_named():
    with pytest.raises(DvfsError, match="1200 or 1300"):
        chosen(GPU, TWO_MEMORY_CLOCKS, [1234], [])


def test_core_clocks_depend_on_the_memory_clock():
    assert chosen(GPU, TWO_MEMORY_CLOCKS, [1800], [5000]) == [Setting(1800, 5000)]
    with pytest.raises(DvfsError, match=r"at a memory clock of 3000 MHz.*1500"):
        chosen(GPU, TWO_MEMORY_CLOCKS, [1800], [5000, 3000])


def test_a_clock_that_is_left_out_is_not_set():
    assert chosen(GPU, TWO_MEMORY_CLOCKS, [600, 900], []) == [Setting(900), Setting(600)]
    assert chosen(GPU, TWO_MEMORY_CLOCKS, [], [3000]) == [Setting(None, 3000)]


def test_limits_combine_with_clocks_and_keep_to_the_cards_range():
    h100 = get_gpu("h100")
    settings = chosen(h100, h100.clock_pairs, [1200], [], [300, 500])
    assert settings == [Setting(1200, None, 500), Setting(1200, None, 300)]
    with pytest.raises(DvfsError, match="It takes 200 to 700 W"):
        chosen(h100, h100.clock_pairs, [], [], [800])


@pytest.mark.parametrize("text", ["4/4", "1", "-1/2", "0/0", "a/b"])
def test_shards_count_from_zero(text):
    assert parse_shard("3/4") == (3, 4)
    with pytest.raises(DvfsError, match="K from 0"):
        parse_shard(text)


def test_launch_flags_without_a_source_are_not_dropped_in_silence():
    with pytest.raises(DvfsError, match="Launch flags"):
        kernels_to_collect([], {"grid": [4]}, get_gpu("h100"))


def test_the_suite_keeps_its_place_so_that_its_builds_are_found_again():
    first, second = (kernels_to_collect([], {}, get_gpu("h100"), quick=True) for _ in range(2))
    assert first == second
    assert all(request.synthetic and request.path.is_file() for request in first)
