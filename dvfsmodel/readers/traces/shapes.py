"""The bytes and arithmetic of one of PyTorch's operators, from the shapes and types of its inputs."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

from dvfsmodel.profiles.operation import Operation

_BYTES = {"double": 8, "long int": 8, "long": 8, "float": 4, "int": 4, "c10::Half": 2, "c10::BFloat16": 2}
_BYTES |= {"short int": 2, "bool": 1, "signed char": 1, "unsigned char": 1, "c10::complex<float>": 8}
LIST_ELEMENT_BYTES = 4  # a list of tensors is recorded without its type
# These read only what their indices name.
_INDEXED = re.compile(r"aten::(embedding|index|gather|take|scatter|nll_loss)")
_WRITES_ONLY = re.compile(r"aten::(fill_|zero_|normal_|uniform_|random_|bernoulli_)$")
_REDUCES = re.compile(
    r"aten::(sum|mean|max|min|amax|amin|arg\w+|\w*vector_norm|_foreach_norm|var\w*|any|all)$"
)


class Tensor(NamedTuple):
    dims: list[int]
    element_bytes: int
    bytes: int  # a broadcast dimension takes no room


class Inputs(NamedTuple):
    tensors: list[Tensor]
    values: list[str]  # of all the arguments, where they are scalars or lists of them


# Floating-point operations, and the bytes written.
_Product = tuple[float, float]


def operation_of(name: str, dims: bytes, types: bytes, strides: bytes, values: bytes) -> Operation | None:
    """The last four are the trace's JSON. None where it has no shapes, or none that are understood."""
    try:
        columns = [json.loads(text) or [] for text in (dims, types, strides, values)]
        tensors = [tensor for argument in zip_longest(*columns[:3]) for tensor in _tensors(*argument)]
        return _operation(name, Inputs(tensors, columns[3])) if tensors else None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None


def _operation(name: str, inputs: Inputs) -> Operation:
    tensors = inputs.tensors
    largest, read_bytes = max(tensors, key=lambda each: each.bytes), sum(each.bytes for each in tensors)
    shapes = " ".join("×".join(map(str, each.dims)) for each in tensors[:8])
    operation = Operation(name, shapes, largest.element_bytes)
    if count := next((count for pattern, count in _PRODUCTS.items() if re.search(pattern, name)), None):
        flops, written_bytes = count(name, inputs)
        return operation._replace(read_bytes=read_bytes, written_bytes=written_bytes, product_flops=flops)
    if _INDEXED.match(name):
        return operation
    written_bytes = max(prod(each.dims) * each.element_bytes for each in tensors)
    if name == "aten::copy_" or _WRITES_ONLY.match(name):
        read_bytes, written_bytes = read_bytes - tensors[0].bytes, tensors[0].bytes
    elif name == "aten::cat":
        written_bytes = read_bytes
    elif _REDUCES.match(name) or not name.startswith("aten::"):  # other operators are given their outputs
        written_bytes = 0
    return operation._replace(read_bytes=read_bytes, written_bytes=written_bytes)


def _tensors(dims: Any, kind: str | None, strides: Any) -> Iterator[Tensor]:
    if kind == "TensorList":
        yield from (
            Tensor(each, LIST_ELEMENT_BYTES, prod(each) * LIST_ELEMENT_BYTES) for each in dims if each
        )
    elif dims and (size := _BYTES.get(kind or "", int("Float8" in (kind or "")))):
        held = [length for length, stride in zip_longest(dims, strides or ()) if stride != 0]
        yield Tensor(dims, size, prod(held) * size)


def _matrix_product(name: str, inputs: Inputs) -> _Product:
    first, second = inputs.tensors[1:3] if "add" in name else inputs.tensors[:2]
    columns = second.dims[-1] if len(second.dims) > 1 else 1
    outputs = prod(first.dims[:-1]) * columns
    return 2 * outputs * first.dims[-1], outputs * max(first.element_bytes, 2)


def _convolution(name: str, inputs: Inputs) -> _Product:
    if "backward" in name:
        gradient, image, weight = inputs.tensors[:3]
        wanted = [flag == "True" for flag in re.findall("True|False", "".join(inputs.values[-1:]))] or [
            True
        ] * 2
        is_transposed = inputs.values[7:8] == ["True"]
        flops = 2 * prod((image if is_transposed else gradient).dims) * prod(weight.dims[1:])
        return flops * sum(wanted[:2]), wanted[0] * image.bytes + wanted[1] * weight.bytes
    image, weight = inputs.tensors[:2]
    lists = [json.loads(value) for value in inputs.values if value.startswith("[")]
    # cuDNN's operators take the padding before the stride, and the depthwise one the window's size.
    place = 2 if "transpose" in name else 0 if name.endswith("relu") else 1
    stride = prod(lists[place])
    positions = image.dims[0] * prod(image.dims[2:])
    if "transpose" in name:
        return 2 * positions * prod(weight.dims), positions * stride * weight.dims[1] * image.element_bytes
    return 2 * positions / stride * prod(weight.dims), positions / stride * weight.dims[
        0
    ] * image.element_bytes


def _attention(name: str, inputs: Inputs) -> _Product:
    is_backward = "backward" in name
    query, key, value = inputs.tensors[1:4] if is_backward else inputs.tensors[:3]
    length = -2 if "cudnn" in name or "scaled_dot" in name else -3
    if len(key.dims) != 4:
        raise ValueError("sequences are packed, and their lengths are not recorded")
    flops = 2.0 * prod(query.dims[:-1]) * key.dims[length] * (query.dims[-1] + value.dims[-1])
    if _is_causal(inputs.values) and query.dims[length] == key.dims[length]:
        flops /= 2
    # The gradient works out the scores again: five products for the forward pass's two.
    return (2.5 * flops, query.bytes + key.bytes + value.bytes) if is_backward else (flops, query.bytes)


def _is_causal(values: list[str]) -> bool:
    """The argument after the dropout's probability: a flag, or for the efficient backend a kind of mask."""
    dropout = next((index for index, value in enumerate(values) if "." in value), len(values))
    return next((value for value in values[dropout + 1 :] if value), "") in ("True", "1", "2")


_PRODUCTS: dict[str, Callable[[str, Inputs], _Product]] = {
    r"^aten::(b?mm|b?addb?mm|_addmm_activation|_scaled_mm|_int_mm|(add)?mv_?)$": _matrix_product,
    r"^aten::(cudnn_convolution|convolution_backward|_conv_depthwise2d)": _convolution,
    r"^aten::_\w+_attention_(for|back)ward$": _attention,
}
