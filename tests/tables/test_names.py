import pytest

from dvfsmodel.profiles.names import source_name
from dvfsmodel.tables.names import NAME_WIDTH, short_name, short_names

ELEMENTWISE = "at::native::vectorized_elementwise_kernel<{}, at::native::{}, std::array<char*, 3>>"


@pytest.mark.parametrize(
    ("kernel", "short"),
    [
        ("ns::rotate<256, float>", "ns::rotate<256, float>"),
        (ELEMENTWISE.format(4, "CUDAFunctor_add<c10::BFloat16>"), "elementwise add bf16"),
        (
            ELEMENTWISE.format(8, "BinaryFunctor<float, float, float, MulFunctor<float>>"),
            "elementwise Mul f32",
        ),
        (
            "at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float>, 4>>",
            "reduce Mean f32",
        ),
        (
            "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_16x5_tn_align4>",
            "cutlass_80_s1688gemm_128x128_16x5_tn_align4",
        ),
        (
            "cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<cutlass::half_t>>>",
            "FlashAttnFwdSm90 f16",
        ),
        (
            "sm90_xmma_gemm_f16f16_f16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_segment_k_off"
            "_kernel__5x_cublas",
            "sm90_gemm_f16f16_f16f32_f32_tn_n_128x128x64",
        ),
        (
            "triton_red_fused__to_copy_add_mean_mul_pow_rsqrt_native_layer_norm_backward_12",
            "triton_red__to_copy_add_mean_…rm_backward_12",
        ),
        ("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"),
        ("pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, 128, 128, 4>>", "flash_fwd_kernel<…>"),
    ],
)
def test_a_short_name_keeps_what_the_kernel_does(kernel, short):
    assert short_name(kernel) == short


def test_short_names_stay_distinct_and_short():
    kernels = [ELEMENTWISE.format(size, "FillFunctor<float>") for size in range(12)]
    kernels += [f"{'a' * 30}{letter}{'b' * 30}" for letter in "xyz"] + ["alone"]
    names = short_names(kernels + kernels)
    assert len(set(names.values())) == len(kernels)
    assert max(map(len, names.values())) <= NAME_WIDTH
    assert (names["alone"], names[kernels[1]]) == ("alone", "elementwise Fill f32 #2")


@pytest.mark.parametrize(
    ("printed", "name"),
    [
        ("void scale<(int)4, float>(const float *, float *, unsi…", "scale<4, float>"),
        ("void scale<(int)4, op(Tensor &)::[lambda() (inst…", "scale<4, op(Tensor &)::[lambda() (inst…"),
        ("std::enable_if<!(false), void>::type gemvx::kernel<int, 7>(Params<int>)", "gemvx::kernel<int, 7>"),
    ],
)
def test_a_name_loses_its_parameters_and_return_type_even_where_it_was_cut(printed, name):
    assert source_name(printed) == name
