"""What a framework's trace tells of a kernel beyond its launch."""

from typing import NamedTuple


class Operation(NamedTuple):
    """The operator that launched a kernel. Its figures are for all the kernels of one call."""

    name: str  # "aten::mm"
    shapes: str  # of its inputs
    element_bytes: float
    read_bytes: float | None = None  # each input once
    written_bytes: float | None = None
    product_flops: float | None = None  # of its matrix products, convolution or attention
    share: float = 1.0  # this kernel's part of that work
