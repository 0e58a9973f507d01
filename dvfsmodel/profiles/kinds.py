"""What a library kernel's name says of it."""

import re
from functools import lru_cache

# The first that matches the name before its template arguments, or for CUTLASS's wrappers the whole name.
KINDS = {
    "layout": r"nchwtonhwc|nhwctonchw|padding|transpose|tensortransform|permute|im2col|col2im|fft\dd_|"
    r"region_transform|scalepacked",
    "epilogue": r"splitk_?reduce|combine|merge_?(attn_)?states|dot_do_o|convert_dq|fmha_reduce|"
    r"lean_reduction|_workspace|_prepare|prepare_varlen|compute_?b?offsets|reshape_and_cache",
    "decoding": r"splitkv|paged_attention|batchdecode|decode_attention|masked_multihead|mmha|xqa",
    "attention": r"flash|fmha|sdpa|attention|attn|batchprefill",
    "gemv": r"gemv|gemmsn|gemmk1|dot_kernel|mul_mat_vec",
    "depthwise": r"depthwise|conv2d_c1_k1|grouped_direct",
    "convolution": r"fprop|[dw]grad|convol|conv[123]d|winograd|[shi]cudnn|h\d+cudnn|s\d+cudnn",
    "product": r"gemm|nvjet|matmul|marlin|machete|mul_mat|fused_moe_kernel|triton_tem_|(^|_)b?mm_",
    "softmax": r"softmax|cross_entropy",
    "batch_norm": r"batch_?norm|bn_[fb]w",
    "norm": r"norm|moments|gammabeta|internalgradients",
    "optimiser": r"multi_tensor|adam",
    "concatenation": r"catarray",
    "pooling": r"pool|upsample",
    "sorting": r"sort|topk|scan|radix",
    "indexing": r"index(?!$)|gather|scatter|embedding|grad_weight|nll_?loss|nllcriterion",
    "reduction": r"reduc|triton_(red|per)_",
    "random": r"distribution|dropout",
    "vectorised": r"vectorized_elementwise|triton_poi_|act_and_mul",
    "elementwise": r"elementwise|element_wise|rotary|pointwise",
}
OTHER = "other"
_MULTIPLYING = {"decoding", "attention", "gemv", "depthwise", "convolution", "product"}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in KINDS.items()}
# Inductor names a fused kernel after every operator in it, whatever it does itself.
_FUSED = re.compile(r"triton_(poi|red|per|tem|for)_")
_WRAPPER = re.compile(r"cutlass|enable_if|cublas")
_COLLECTIVE = re.compile(r"nccl(Dev)?(Kernel|Symk)|nccl\w+Kernel|cross_device_reduce|shot_all_reduce|nvshmem")

_SIMT = re.compile(r"sgemm|simt|ffma|scudnn|f32f32_f32f32|dgemm|convolve_common|_engine|^cask")
_FP64 = re.compile(r"dgemm|d884|f64|double")
_TF32 = re.compile(
    r"tf32|tensorop_s1688(gemm|fprop|dgrad|wgrad)(_optimized|_analytic)?_\d|cutlass[fb]_f32|nvjet_(sm\d+_)?sss"
)
_EIGHT_BITS = re.compile(r"e4m3|e5m2|fp8|float8|int8|i8i8|_s8|i\d+gemm|nvjet_(sm\d+_)?[qr]{2}")
_HALF = re.compile(r"half|f16|fp16|bfloat16|h\d+(gemm|cudnn)|hgemm|nvjet")


@lru_cache(maxsize=4096)
def kind_of(kernel: str) -> str:
    name = kernel.lower().removeprefix("void ").replace("(anonymous namespace)::", "")
    if fused := _FUSED.match(name):
        name = "attention" if "flex_attention" in name and fused[1] == "tem" else fused[0]
    elif not _WRAPPER.search(outer := re.split(r"[<(]", name)[0]):
        name = outer
    else:
        # CUTLASS's template arguments name its own helpers, which say nothing of the kernel.
        name = re.sub(r"padding|transpose|permute|combine|_workspace", "", name)
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(name)), OTHER)


def multiplies_matrices(kernel: str) -> bool:
    return kind_of(kernel) in _MULTIPLYING


@lru_cache(maxsize=4096)
def number_format(kernel: str) -> str | None:
    """fp64, fp32, tf32, fp16 or fp8. The last two stand for all formats of their width."""
    name = kernel.lower()
    if multiplies_matrices(kernel):
        patterns = {"fp64": _FP64, "tf32": _TF32, "fp32": _SIMT, "fp8": _EIGHT_BITS, "fp16": _HALF}
        if found := next((each for each, pattern in patterns.items() if pattern.search(name)), None):
            return found
    return "fp16" if _HALF.search(name) else "fp32" if "float" in name else None


@lru_cache(maxsize=4096)
def waits_for_others(kernel: str) -> bool:
    """A collective's time is the links' and the slowest GPU's, and no clock of this one changes it."""
    return bool(_COLLECTIVE.search(kernel))
