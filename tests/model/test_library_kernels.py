import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dvfsmodel
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.model.library.estimates import with_estimates
from dvfsmodel.model.library.features import features
from dvfsmodel.model.library.learner import shipped_learner
from dvfsmodel.profiles.kinds import kind_of, number_format
from dvfsmodel.profiles.timeline import Timeline
from dvfsmodel.training.library_kernels import fit_library_kernels, in_view, measured_kernels

ROOT = Path(__file__).parents[2]
H100 = get_gpu("h100")


@pytest.fixture(scope="module")
def networks():
    return measured_kernels(ROOT / "benchmarks/traces/recorded/network-kernels.csv.gz")


def summarised(kernel, gpu="h100", **fields):
    timeline = Timeline(device="summary:0", busy_ms=np.array([0.5]))
    return dvfsmodel.Profile(kernel=kernel, gpu=gpu, time_ms=0.5, timeline=timeline, **fields)


@pytest.mark.parametrize(
    ("kernel", "kind", "form"),
    [
        ("ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_stages_32x5_tn", "product", "fp16"),
        ("volta_sgemm_128x64_nn", "product", "fp32"),
        ("turing_h1688gemm_256x128_ldg8_tn", "product", "fp16"),
        ("cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x64_16x6_tn_align4>", "product", "tf32"),
        ("nvjet_sm90_qqtst_128x160_128x5_2x1_v_bz_coopA_algo2_TNT", "product", "fp8"),
        ("gemv2T_kernel_val<int, int, double, double, double>", "gemv", "fp64"),
        ("ampere_scudnn_winograd_128x128_ldg1_ldg4_relu_tile148t_nt_v1", "convolution", "fp32"),
        ("cutlass::device_kernel<flash::FlashAttnFwdSm90<cutlass::bfloat16_t>>", "attention", "fp16"),
        ("vllm::paged_attention_v2_kernel<__nv_bfloat16, 128, 16>", "decoding", "fp16"),
        ("vllm::reshape_and_cache_flash_kernel<__nv_bfloat16>", "epilogue", "fp16"),
        ("triton_poi_fused_addmm_convolution_gelu_3", "vectorised", None),
        ("triton_red_fused__softmax_bmm_0", "reduction", None),
        ("at::native::vectorized_elementwise_kernel<4, softmax_backward<float>>", "vectorised", "fp32"),
        ("stencil<double>", "other", None),
    ],
)
def test_what_a_name_tells(kernel, kind, form):
    assert (kind_of(kernel), number_format(kernel)) == (kind, form)


@pytest.mark.parametrize(("view", "most_points"), [("shapes", 6), ("launch", 13), ("name", 14)])
def test_networks_that_it_never_saw_are_near_their_counters(networks, view, most_points):
    profiles, measured = networks
    predicted = shipped_learner().predict(features(in_view(profiles, view), H100), H100)
    for unit in "dram", "tensor":
        error = np.average(abs(predicted[unit] - measured[unit]), weights=[each.time_ms for each in profiles])
        assert 100 * error < most_points


def test_the_shipped_learner_is_the_one_that_the_data_gives(networks):
    seen = features(networks[0], H100)
    shipped, fitted = (each.predict(seen, H100) for each in (shipped_learner(), fit_library_kernels()))
    assert max(abs(shipped[unit] - fitted[unit]).mean() for unit in shipped) < 0.01


def test_a_decode_steps_products_wait_for_dram():
    longest = max(
        dvfsmodel.profile(ROOT / "examples/trace.json"), key=lambda each: each.launches * each.time_ms
    )
    assert longest.dram_bytes == pytest.approx(2 * 4096 * 14336, rel=0.1)
    assert longest.tensor_utilisation < 0.1
    assert "estimated from the operator's shapes" in longest.notes[0]


def test_counters_and_kernels_of_no_known_kind_are_left_alone():
    profiles = [summarised("volta_sgemm_128x64_nn", dram_utilisation=0.1), summarised("stencil")]
    profiles.append(replace(summarised("volta_sgemm_128x64_nn"), timeline=None))
    assert with_estimates(profiles) == profiles


def test_a_card_without_tensor_cores_is_given_none_and_a_narrow_bus_is_fuller():
    [product] = with_estimates([summarised("maxwell_hgemm_128x128_nn", "p100")])
    assert product.tensor_utilisation == 0
    wide, narrow = with_estimates(
        [summarised("layer_norm_kernel<c10::Half>", gpu) for gpu in ("h100", "l40s")]
    )
    assert narrow.dram_utilisation > max(wide.dram_utilisation, 0.85)


def test_a_collective_keeps_its_time_and_draws_little():
    kernels = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT"
    profiles = with_estimates([summarised(each, core_mhz=1400, mem_mhz=2619) for each in kernels])
    waiting, working = dvfsmodel.load("h100").curves(profiles)
    assert waiting.time_ms(900, 2619) == pytest.approx(0.5, rel=0.01)
    assert working.time_ms(900, 2619) > 0.7
    assert waiting.power_w(1400, 2619) < 0.3 * working.power_w(1400, 2619)


def test_a_trace_alone_gets_a_recommendation(cli):
    done = cli(
        "recommend", "examples/trace.json", "--max-slowdown", "5%", "--whole-program", "--format", "json"
    )
    [whole] = json.loads(done.stdout)
    assert whole["core_mhz"] < 1500
    assert whole["slowdown"] < 0.05 < 0.1 < whole["energy_saving"]
