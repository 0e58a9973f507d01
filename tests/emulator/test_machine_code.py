import importlib.util
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import LaunchRequest, dim3
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.emulator.emulate import buffer_sizes, emulate
from dvfsmodel.emulator.survey import Survey
from dvfsmodel.readers.read import read_profiles
from tests.emulator.harness import H100, cuda_launch

ROOT = Path(__file__).parents[2]
KERNELS = Path(__file__).with_name("machine_code.cu")


def launch(kernel, grid, block, **args):
    return cuda_launch(kernel, grid, block, path=KERNELS, **args)


@cache
def measured():
    return {each.kernel: each for each in read_profiles([ROOT / "data" / "h100" / "applied.csv"])}


def applied(name, gpu=H100):
    """A launch of benchmarks/applied, whose manifest is not kept in the repository."""
    folder = ROOT / "benchmarks" / "applied"
    spec = importlib.util.spec_from_file_location("make_inputs", folder / "make_inputs.py")
    spec.loader.exec_module(table := importlib.util.module_from_spec(spec))
    [entry] = [each for each in table.entries(folder, "inputs") if each["name"] == name]
    request = LaunchRequest(
        path=folder / entry["file"],
        **{key: entry[key] for key in ("kernel", "shared_bytes", "args")},
        **{key: dim3(entry[key], key) for key in ("grid", "block")},
    )
    [found] = prepare_launches(request, gpu)
    return found


def as_measured(name, folder):
    """With the code that CUDA 13.0 made for the measurement. A later compiler makes other instructions."""
    with zipfile.ZipFile(KERNELS.with_name("measured_code.zip")) as stored:
        stem, found = name.partition("/")[0], applied(name)
        ptx, cubin = stored.read(f"{stem}.ptx").decode(), Path(stored.extract(f"{stem}.cubin", folder))
    return replace(found, kernel=replace(found.kernel, ptx=ptx, cubin=cubin))


def count_error(launch, name, count):
    return abs(getattr(emulate(launch, H100), count) / getattr(measured()[name], count) - 1)


HARD_COUNTS = [
    ("divergence_rows/1", "warp_instructions"),  # an unrolled loop, with the slow paths of divisions
    ("divergence_rows/1", "special_instructions"),
    ("forward_fill/1", "warp_instructions"),  # a second copy for warps that have come apart
    ("radix_split_block/1", "warp_instructions"),
    ("kendall_pairs/1", "warp_instructions"),  # threads leave the loop one by one
    ("rank_sort/1", "shared_wavefronts"),  # one load serves four iterations
]


@pytest.mark.parametrize(("name", "count"), HARD_COUNTS)
def test_counts_agree_with_nsight_compute(name, count, tmp_path):
    assert count_error(as_measured(name, tmp_path), name, count) < 0.03


def test_the_installed_compilers_code_counts_about_the_same():
    assert np.mean([count_error(applied(name), name, count) for name, count in HARD_COUNTS]) < 0.03


@pytest.mark.parametrize("name", ["overlap_masks/0", "shade_lights/0"])
def test_a_division_of_zero_takes_the_slow_path(name):
    """Its fast path alone is half of the instructions."""
    assert count_error(applied(name), name, "warp_instructions") < 0.1


@pytest.mark.parametrize(("kernel", "added"), [("clamped_floats", 33 + 12), ("clamped_doubles", 67 + 22)])
def test_the_slow_paths_are_taken_only_where_the_value_is_zero(kernel, added):
    never, always = (emulate(launch(kernel, 1, 32, cut=cut), H100) for cut in (-1.0, 2.0))
    assert always.warp_instructions - never.warp_instructions == approx(1000 * added)
    assert always.emulation.path_alu_cycles > 1.5 * never.emulation.path_alu_cycles


def test_a_clamped_sum_is_not_computed():
    assert emulate(launch("clamped_sum", 1, 32, n=1000), H100).emulation.data_dependence == 0


@pytest.mark.parametrize("card", ["t4", "a100", "rtx-5090"])
def test_other_generations_are_decoded(card):
    gpu = get_gpu(card)
    request = LaunchRequest(
        path=KERNELS, kernel="waits_for_each", grid=(1, 1, 1), block=(1, 1, 1), args={"n": 1600}
    )
    [compiled] = prepare_launches(request, gpu)
    counted = emulate(compiled, gpu)
    assert Survey(compiled, gpu).sass
    assert counted.fp32_instructions == approx(1600)
    assert (counted.global_load_instructions, counted.global_store_instructions) == (3200, 1600)
    assert 4 * 1600 < counted.warp_instructions < 7 * 1600


def test_loads_overlap_only_where_ptxas_lets_them():
    each, many = (emulate(launch(f"waits_for_{name}", 1, 1, n=1600), H100) for name in ("each", "many"))
    assert each.emulation.path_l1_trips + each.emulation.path_l2_trips == approx(1600, 0.01)
    assert many.emulation.path_l1_trips + many.emulation.path_l2_trips < 1600 / 3


def test_spills_are_counted_in_the_loop_that_has_them():
    few, more = (emulate(launch("spills", 1, 32, steps=steps), H100).emulation for steps in (400, 800))
    assert few.local_instructions > 400
    assert more.local_instructions == approx(2 * few.local_instructions, 0.05)


def test_a_call_through_a_pointer_is_still_counted():
    calling = launch("through_a_pointer", 1, 32, which=0)
    modelled = emulate(replace(calling, kernel=replace(calling.kernel, cubin=None)), H100)
    assert emulate(calling, H100).fp32_instructions == modelled.fp32_instructions == 1


def test_the_members_of_a_struct_reach_l2_together():
    counted = emulate(launch("store_members", 1024, 256), H100)
    assert counted.global_store_sectors * 32 == 3 * 12 * 1024 * 256
    assert counted.l2_write_bytes < 1.5 * 12 * 1024 * 256


def test_a_hot_address_shows_among_many_cold_ones():
    assert emulate(launch("one_hot_bin", 4096, 256), H100).emulation.same_address_atomics > 4096 * 8 / 4


def test_blocks_that_draw_tickets_cover_their_buffer():
    counted = emulate(launch("draws_a_ticket", 65536, 256, counter=np.zeros(1, np.int32)), H100)
    assert counted.emulation.written_bytes == approx(4 * 65536 * 256, 0.02)


def test_a_buffer_holds_the_rows_before_a_halo():
    assert buffer_sizes(launch("inside_a_halo", (64, 6144), 128, rows=6144), H100)["out"] >= 4 * 8192 * 6143


def test_a_periodic_mesh_is_read_once():
    n = 1 << 21
    index = (np.arange(n) + np.random.default_rng(0).integers(-200, 200, n)) % n
    counted = emulate(launch("gathers_nearby", n // 256, 256, index=index.astype(np.int32)), H100)
    assert counted.emulation.warm_dram_read_bytes < 1.1 * (64 + 4) * n


def test_a_load_that_branches_share_counts_for_each():
    branching = applied("multigrid_prolong/1")
    modelled = emulate(replace(branching, kernel=replace(branching.kernel, cubin=None)), H100)
    assert emulate(branching, H100).global_load_sectors == modelled.global_load_sectors


def test_the_model_of_ptxas_gives_paths_of_the_machine_codes_length():
    """The costs are fitted to machine code, and also price the cards that have none."""
    ratios = []
    for name in "divergence_rows", "trend_lines", "worst_drawdown", "kendall_pairs", "quantile_rows":
        compiled = applied(f"{name}/1")
        without = replace(compiled, kernel=replace(compiled.kernel, cubin=None))
        modelled, read = (emulate(each, H100).emulation.path_alu_cycles for each in (without, compiled))
        ratios.append(modelled / read)
    assert np.median(ratios) == approx(1, 0.2)
