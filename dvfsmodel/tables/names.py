"""Kernel names for display. Files always hold the whole name."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

NAME_WIDTH = 44
_LOOKED_AT = 4000  # characters: a CUTLASS name can run to many more, and says what it is at the start
_NAMESPACE = re.compile(r"\w+::")
_UNQUALIFIED = re.compile(r"\b[A-Za-z_]\w*+(?!::|:?…)")
# Kernels that only run what their template arguments name, and what stands for each.
_WRAPPERS = {
    re.compile(r"_?(?:(?:vectorized|unrolled)_(?:templated_)?)?elementwise_kernel\w*"): "elementwise",
    re.compile(r"(?:index|distribution|_scatter_gather)_elementwise_\w*kernel"): "",
    re.compile(r"reduce_kernel"): "reduce",
    re.compile(r"multi_tensor_apply_kernel"): "foreach",
    re.compile(r"Kernel2?|device_kernel|kernel_cutlass"): "",
}
_PLUMBING = re.compile(
    r"void|const|unsigned|signed|bool|char|short|int|long|float|double|true|false|operator|lambda|instance"
    r"|T\d+|\w*(?:Half|half|[bB][fF]loat16)\w{0,2}|[aA]rray|[tT]uple|OpaqueType|TensorIterator\w*|ReduceOp"
    r"|\w*TensorList\w*Metadata|gpu_kernel\w*|gpu_index_kernel|\w*(?:Unary|Binary)(?:Op\w*)?Functor"
    r"|func_wrapper_t|enable_sm\w+"
)
_TYPES = {"BFloat16": "bf16", "bfloat16_t": "bf16", "__nv_bfloat16": "bf16", "Half": "f16", "half_t": "f16"}
_TYPES |= {"__half": "f16", "float": "f32", "double": "f64"}
_OPERATION = re.compile(
    r"^(?:_+|CUDAFunctor\w*?_|launch_|cuda_)+"
    r"|(?:_?(?:CUDA|cuda|[kK]ernel|[iI]mpl|[fF]unctor|Ops|internal|_out))+$"
)
# What every kernel of a library has in its name, the least telling first.
_BOILERPLATE = (
    r"_?(?:execute|segment_k_o(?:ff|n)|split_k_off|kernel__5x|warpgroupsize\w{5}|warpsize\w{5}|cgasize\w{5})",
    r"tilesize|_stages?\d*|_tensor\d+x\d+x\d+|_cublas$|_cudnn$|_tensorop|_xmma|_ldg\d+|_f2f|_fused(?=_)",
    r"(?<=cutlass)(?:3x)?(?:_\d+)?|^sm\d+_|_sm\d+|_align\d+|_wmma|_generated_fort_native|_knob_\d+",
    r"_indexed|_(?:nhwc|nchw)\w*?(?=_)|_cga\w{5}|_kernel\d*(?:_\d+)?$",
    r"_[a-z\d]*(?:f16|f32|tf32|e4m3)f32(?=_)|(?<=bf16)bf16|(?<=f16)f16|^(?:ampere|volta|turing|maxwell)_",
)


@lru_cache(maxsize=4096)
def short_name(kernel: str, width: int = NAME_WIDTH) -> str:
    """A name that fits is left alone. Of a longer one, what says least goes first."""
    if len(kernel) <= width:
        return kernel
    function, _, arguments = kernel[:_LOOKED_AT].partition("<")
    *namespaces, name = function.split("::")
    if arguments and (wrapped := _wrapped(name, arguments)):
        return _fitted(wrapped, width)
    if namespaces and re.fullmatch(r"(?:global)?[kK]ernel", name):
        telling = [each for each in namespaces if each not in ("impl", "detail")]
        name = "::".join([*telling[-1:], name])
    if not arguments:
        return _fitted(name, width)
    whole = f"{name}<{_NAMESPACE.sub('', arguments)}"
    return whole if len(whole) <= width else _fitted(name, width - 3) + "<…>"


def short_names(kernels: Iterable[str]) -> dict[str, str]:
    """For each kernel, a short name that no other of them has."""
    names = {kernel: short_name(kernel) for kernel in kernels}
    counts, numbers = Counter(names.values()), Counter[str]()
    for kernel, name in names.items():
        if counts[name] > 1:
            stem = _cut(name, NAME_WIDTH - len(" #99"))
            numbers[stem] += 1
            names[kernel] = f"{stem} #{numbers[stem]}"
    return names


def _wrapped(name: str, arguments: str) -> str | None:
    """`elementwise add bf16` from PyTorch's kernel of a functor, and the inner name from CUTLASS's."""
    kind = next((kind for pattern, kind in _WRAPPERS.items() if pattern.fullmatch(name)), None)
    words = _UNQUALIFIED.findall(arguments)
    inner = next((word for word in words if not _PLUMBING.fullmatch(word)), None)
    if kind is None or inner is None:
        return None
    number_type = next((_TYPES[word] for word in words if word in _TYPES), "")
    return " ".join(filter(None, (kind, _OPERATION.sub("", inner) or inner, number_type)))


def _fitted(name: str, width: int) -> str:
    for pattern in _BOILERPLATE:
        if len(name) > width:
            name = re.sub(pattern, "", name)
    return _cut(name, width)


def _cut(name: str, width: int) -> str:
    """The end stays, as it often holds a tile's size or a number."""
    end = width // 3
    return name if len(name) <= width else f"{name[: width - end - 1]}…{name[len(name) - end :]}"
