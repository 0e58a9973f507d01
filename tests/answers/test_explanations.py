from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

import dvfsmodel
from dvfsmodel.answers.explanations import analysed_twins, explanations
from dvfsmodel.answers.overview import overview
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.roofline import roofline_figure
from dvfsmodel.profiles.profile import Profile

TRANSPOSES = Path(__file__).parents[2] / "examples" / "transposes.cu"
CODE = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define WORK for (int j = 0; j < n; j++) v = v * v + 1
__global__ void plain(float* a, int n) { float v = a[I]; WORK; a[I] = v; }
__global__ void divergent(float* a, int n) {
  float v = a[I];
  if (threadIdx.x % 8 == 0)
    WORK;
  a[I] = v;
}
__global__ void contended(float* a, int n) {
  atomicAdd(a, 1.0f);
}
__global__ void doubled(float* a, int n) { float v = a[I]; WORK * 1.1 * v; a[I] = v; }
"""


@pytest.fixture(scope="module")
def transposes():
    profiles = dvfsmodel.profile(TRANSPOSES, gpu="h100", static=True)
    return {each.profile.kernel: each for [each] in explanations(profiles)}


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    (path := tmp_path_factory.mktemp("source") / "k.cu").write_text(CODE)

    def of(kernel, grid=8448, block=256, gpu="h100", **launch):
        options = {"kernel": kernel, "grid": grid, "block": block, "args": {"n": 2000}, "static": True}
        [[explained]] = explanations(dvfsmodel.profile(path, gpu=gpu, **options, **launch))
        return explained.causes

    return of


def test_each_transpose_gets_its_cause_and_line(transposes):
    [stores], [conflict] = (transposes[f"transpose_{name}"].causes for name in ("naive", "tiled"))
    assert stores.text.startswith("Uncoalesced stores at transposes.cu:7: a warp touches 32 sectors where 4")
    assert conflict.text == "A 32-way bank conflict in shared memory at transposes.cu:15."
    assert not transposes["transpose_padded"].causes
    assert not transposes["scale"].causes


def test_the_gain_is_that_of_the_mended_kernel(transposes):
    mended_ms = transposes["transpose_padded"].timing.time_ms
    for name in "transpose_naive", "transpose_tiled":
        [cause], time_ms = transposes[name].causes, transposes[name].timing.time_ms
        assert cause.gain == approx(1 - mended_ms / time_ms, abs=0.08)


@pytest.mark.parametrize(
    ("kernel", "launch", "words", "least_gain"),
    [
        ("divergent", {}, "Divergence at k.cu:6: 4 of a warp's 32", 0.7),
        ("contended", {}, "Contended atomics at k.cu:11", 0.9),
        ("plain", {"grid": 8}, "A small grid: 8 of the 1,056 blocks", 0.7),
        ("plain", {"grid": 280, "block": 1024}, "A ragged last wave: 280 blocks make 1.06 waves of 264", 0.2),
        ("plain", {"block": 64, "shared": 100_000}, "Low occupancy: with 97.7 KiB of shared memory", 0.5),
        ("plain", {"block": 8, "grid": 100_000}, "Blocks of 8 threads leave 75% of each warp idle", 0.6),
        ("doubled", {"gpu": "rtx4090"}, "FP64 arithmetic, at 1/64", 0.5),
    ],
)
def test_the_first_cause(causes, kernel, launch, words, least_gain):
    first = causes(kernel, **launch)[0]
    assert first.text.startswith(words)
    assert least_gain < first.gain < 1


def test_a_sound_kernel_has_no_cause(causes):
    assert not causes("plain")


def test_counters_show_the_same_causes_without_lines(transposes):
    counted = [
        replace(each.profile, emulation=None, time_ms=each.timing.time_ms) for each in transposes.values()
    ]
    naive, tiled, padded, _ = (" ".join(map(str, each.causes)) for [each] in explanations(counted))
    assert naive.startswith("Uncoalesced stores: a warp touches 32 sectors")
    assert tiled.startswith("Bank conflicts")
    assert not padded


def test_a_kernel_that_ran_on_a_gpu_gets_lines_from_its_source(transposes):
    live = [replace(transposes["transpose_naive"].profile, emulation=None, time_ms=0.04)]
    [[explained]] = explanations(live, twins=analysed_twins(live, inputs=[TRANSPOSES]))
    assert explained.timing.time_ms == 0.04
    assert "transposes.cu:7" in explained.causes[0].text


def test_rates_are_shares_of_the_peak_at_the_asked_clocks():
    counts = {"dram_bytes": 449e6, "fp32_flops": 12e9, "warp_instructions": 2e8}
    profile = Profile(kernel="k", gpu="v100", core_mhz=1380, mem_mhz=877, time_ms=1, **counts)
    [[own, halved]] = explanations([profile], [(None, None), (690, None)])
    assert (own.rates.dram.share, own.rates.arithmetic.share) == approx((0.5, 12 / 14.13), 0.01)
    assert halved.peaks["FP32"] == own.peaks["FP32"] / 2
    assert halved.rates.arithmetic.per_s == approx(12e12 / halved.timing.time_ms)
    assert halved.timing.time_ms > 1.7


def test_of_many_kernels_the_longest_are_explained():
    profiles = [Profile(kernel=f"k{n}", gpu="h100", time_ms=1, launches=n) for n in range(1, 301)]
    shown = overview(profiles, [(None, None)])
    assert [each.profile.launches for [each] in shown.kernels] == list(range(300, 292, -1))
    assert (shown.other_kernels, shown.other_launches) == (292, sum(range(293)))
    with pytest.raises(DvfsError, match="needs counts"):
        roofline_figure(shown.kernels)


def test_the_roofline_holds_every_kernel_under_its_roof(transposes):
    flops, instructions = roofline_figure([[each] for each in transposes.values()]).axes
    heights = [
        [line.get_ydata()[0] for line in ax.lines if line.get_marker() == "o"] for ax in (flops, instructions)
    ]
    assert heights[0] == approx([2**21 / transposes["scale"].timing.time_ms / 1e9])
    assert len(heights[1]) == 3
    assert max(heights[1]) < 33.5


def test_no_gain_is_promised_from_the_launch_itself():
    def gains(time_ms):
        small = Profile(
            kernel="k", gpu="h100", core_mhz=1980, mem_mhz=2619, time_ms=time_ms, grid=(1, 1, 1),
            block=(256, 1, 1), dram_utilisation=0.01, sm_utilisation=0.01,
        )  # fmt: skip
        [[explanation]] = explanations([small])
        return [cause.gain for cause in explanation.causes]

    assert gains(0.0015) == []
    assert gains(0.004) == [approx(0.7, abs=0.1)]  # all but the launch's microsecond
    assert gains(1.0) == [approx(0.99, abs=0.01)]
