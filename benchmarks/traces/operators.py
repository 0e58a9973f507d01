"""A seeded suite of PyTorch's library operators, in the usual types and shapes."""

import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

SEED = 14
TYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "tf32": torch.float32,
    "fp32": torch.float32,
    "fp64": torch.float64,
    "fp8": torch.float8_e4m3fn,
}
WIDTHS = [256, 512, 640, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096, 5120, 6144, 8192, 11008, 16384]
BACKENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
}


class Case(NamedTuple):
    name: str
    # Gives the call, and those of its inputs that an earlier kernel of a network would just have written.
    build: Callable[[], tuple[Callable[[], object], list[torch.Tensor]]]
    powered: bool  # whether its power is measured too


def randn(dtype, *shape, scale=1.0):
    return (torch.randn(*shape) * scale).to(TYPES[dtype])


def either_pass(backward, function, inputs, weights=()):
    """The function's call, or that of its gradient."""
    if not backward:
        return partial(function, *inputs, *weights), list(inputs)
    leaves = [tensor.requires_grad_() for tensor in (*inputs, *weights)]
    output = function(*leaves)
    gradient = torch.randn_like(output)
    return partial(torch.autograd.grad, output, leaves, gradient, retain_graph=True), [gradient]


def product(dtype, form, m, n, k):
    torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
    x, weight = randn(dtype, m, k), randn(dtype, n, k, scale=1 if dtype == "fp8" else 0.02)
    if dtype == "fp8":
        one = torch.ones(())
        return partial(torch._scaled_mm, x, weight.t(), one, one, out_dtype=torch.bfloat16), []
    if form in ("linear", "bias"):
        return partial(F.linear, x, weight, randn(dtype, n) if form == "bias" else None), [x]
    gradient = randn(dtype, m, n)
    operands = (gradient, weight) if form == "dgrad" else (gradient.t(), x)
    return partial(torch.mm, *operands), [gradient]


def batched(dtype, batch, m, n, k):
    torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
    a, b = randn(dtype, batch, m, k), randn(dtype, batch, n, k)
    return partial(torch.bmm, a, b.mT if k <= 128 else b.mT.contiguous()), [a]


def attention(dtype, backend, backward, causal, batch, heads, queries, keys, width):
    def attend(q, k, v):
        with sdpa_kernel(BACKENDS[backend]):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    q, k, v = (randn(dtype, batch, length, heads, width).transpose(1, 2) for length in (queries, keys, keys))
    return either_pass(backward, attend, [q, k, v] if queries > 1 else [q], [] if queries > 1 else [k, v])


def convolution(dtype, layout, backward, batch, inputs, outputs, side, window, stride, groups):
    torch.backends.cudnn.allow_tf32 = dtype == "tf32"
    memory_format = torch.channels_last if layout == "nhwc" else torch.contiguous_format
    x = randn(dtype, batch, inputs, side, side).relu().contiguous(memory_format=memory_format)
    weight = randn(dtype, outputs, inputs // groups, window, window, scale=0.05)
    convolve = partial(F.conv2d, stride=stride, padding=window // 2, groups=groups)
    return either_pass(backward, convolve, [x], [weight.contiguous(memory_format=memory_format)])


# Functions of two matrices, a row vector and an index for each row. These have a gradient worth measuring.
DIFFERENTIABLE = {
    "layer_norm": lambda x, y, w, i: F.layer_norm(x, w.shape, w, w),
    "rms_norm": lambda x, y, w, i: F.rms_norm(x, w.shape, w),
    "softmax": lambda x, y, w, i: x.softmax(-1),
    "cross_entropy": lambda x, y, w, i: F.cross_entropy(x, i % len(w)),
    "gelu": lambda x, y, w, i: F.gelu(x),
    "gelu_tanh": lambda x, y, w, i: F.gelu(x, approximate="tanh"),
    "silu": lambda x, y, w, i: F.silu(x),
    "relu": lambda x, y, w, i: x.relu(),
    "tanh": lambda x, y, w, i: x.tanh(),
    "dropout": lambda x, y, w, i: F.dropout(x, 0.1),
    "embedding": lambda x, y, w, i: F.embedding(i, x),
}
PLAIN = {
    "add": lambda x, y, w, i: x + y,
    "add_in_place": lambda x, y, w, i: x.add_(y, alpha=1e-6),
    "add_row": lambda x, y, w, i: x + w,
    "multiply": lambda x, y, w, i: x * y,
    "multiply_column": lambda x, y, w, i: x * y[:, :1].contiguous(),
    "scale": lambda x, y, w, i: x * 0.5,
    "power": lambda x, y, w, i: x.pow(3),
    "divide": lambda x, y, w, i: x / y,
    "where": lambda x, y, w, i: torch.where(w > 0, x, y),
    "negate_half": lambda x, y, w, i: -x[:, : len(w) // 2],
    "cast": lambda x, y, w, i: x.to(torch.bfloat16 if x.dtype == torch.float32 else torch.float32),
    "fill": lambda x, y, w, i: torch.full_like(x, 0.37),
    "transpose": lambda x, y, w, i: x.t().contiguous(),
    "split_heads": lambda x, y, w, i: x.view(len(x), -1, 64).transpose(0, 1).contiguous(),
    "concatenate": lambda x, y, w, i: torch.cat([x, y], -1),
    "index": lambda x, y, w, i: x[i],
    "index_add": lambda x, y, w, i: y.index_add(0, i, x),
    "sum_columns": lambda x, y, w, i: x.sum(0),
    "mean_rows": lambda x, y, w, i: x.mean(-1),
    "argmax": lambda x, y, w, i: x.argmax(-1),
    "cumsum": lambda x, y, w, i: x.cumsum(-1),
    "topk": lambda x, y, w, i: x.topk(8),
    "sort": lambda x, y, w, i: x[:2048].sort(),
    "random": lambda x, y, w, i: torch.randn_like(x),
}
IMAGE = {
    "batch_norm": lambda x, w: F.batch_norm(x, None, None, w.float(), w.float(), training=True),
    "batch_norm_eval": lambda x, w: F.batch_norm(x, *[w.float().abs()] * 4),
    "group_norm": lambda x, w: F.group_norm(x, 32, w, w),
    "max_pool": lambda x, w: F.max_pool2d(x, 3, 2, 1),
    "average_pool": lambda x, w: F.avg_pool2d(x, 2),
    "upsample": lambda x, w: F.interpolate(x, scale_factor=2),
}
OPTIMISERS = {
    "sgd": partial(torch.optim.SGD, lr=1e-6, momentum=0.9),
    "adamw": partial(torch.optim.AdamW, lr=1e-6),
    "adamw_fused": partial(torch.optim.AdamW, lr=1e-6, fused=True),
}


def rowwise(dtype, function, backward, rows, width):
    y, w, index = randn(dtype, rows, width), randn(dtype, width), torch.randint(rows, (rows,))

    def apply(x, w=w):
        return (DIFFERENTIABLE | PLAIN)[function](x, y, w, index)

    return either_pass(backward, apply, [randn(dtype, rows, width)], [w] if function.endswith("norm") else [])


def image(dtype, function, layout, backward, batch, channels, side):
    memory_format = torch.channels_last if layout == "nhwc" else torch.contiguous_format
    x = randn(dtype, batch, channels, side, side).contiguous(memory_format=memory_format)
    return either_pass(backward, partial(IMAGE[function], w=randn(dtype, channels)), [x])


def optimiser(dtype, function, tensors, elements):
    weights = [randn(dtype, elements).requires_grad_() for _ in range(tensors)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    if function == "clip":
        return partial(torch.nn.utils.clip_grad_norm_, weights, 1e9), []
    return OPTIMISERS[function](weights).step, []


def _draws(choose, chance, large):
    """One round of builders with their arguments. Power is measured on large ones, which hide the host."""
    half, mixed = partial(choose, ["bf16", "bf16", "fp16"]), partial(choose, ["bf16", "bf16", "fp16", "fp32"])
    layout, widths = partial(choose, ["nhwc", "nchw"]), WIDTHS[4:] if large else WIDTHS
    for _ in range(7):
        dtype = choose(["bf16"] * 9 + ["fp16"] * 4 + ["tf32", "tf32", "fp32", "fp32", "fp32", "fp8", "fp64"])
        m = max(
            2 ** choose([0, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 12, 13, 13, 14]), 16 * (dtype == "fp8")
        )
        form = choose(["linear", "linear", "bias", "bias", "dgrad", "wgrad"][: 6 if m > 128 else 4])
        n = choose([*widths, 32000, 50257][: None if dtype in ("bf16", "fp16") else -3])
        yield product, (dtype, form, m, n, choose(widths[:-1]))
    length, width = choose([128, 256, 512, 1024, 2048]), choose([64, 128])
    shape = choose([(length, length, width), (length, width, length), (1, length, width), (1, width, length)])
    yield batched, (choose(["bf16", "bf16", "fp16", "tf32", "fp32"]), choose([32, 96, 256]), *shape)
    for _ in range(2):
        backend, keys = choose(["flash", "flash", "efficient", "cudnn"]), choose([197, 512, 1024, 2048, 4096])
        decoding, tokens = chance() < 0.25, choose([8192, 32768] if large else [2048, 8192, 16384])
        sizes = (
            -(-tokens * (4 if decoding else 1) // keys),
            choose([8, 16, 32]),
            1 if decoding else keys,
            keys,
        )
        passes = (False, False) if decoding else (chance() < 0.35, chance() < 0.6)
        yield attention, (half(), backend, *passes, *sizes, choose([64, 128]))
    for _ in range(3):
        side, channels = choose([(112, 32), (56, 64), (56, 128), (28, 128), (32, 320), (14, 512), (7, 1024)])
        window, groups = choose([(1, 1), (1, 1), (3, 1), (3, 1), (3, 1), (choose([3, 7]), channels)])
        outputs = channels * (choose([1, 2, 4]) if groups == window == 1 else 1)
        sizes = choose([64, 128, 256] if large else [1, 16, 64, 128]), channels, outputs, side, window
        dtype = choose(["fp16", "fp16", "bf16", "tf32", "tf32", "fp32"])
        yield convolution, (dtype, layout(), chance() < 0.35, *sizes, choose([1, 1, 1, 2]), groups)
    for functions, count in (DIFFERENTIABLE, 3 if large else 4), (PLAIN, 3 if large else 7):
        for _ in range(count):
            width = choose([128, *WIDTHS[:-2]])
            rows = max(2 ** choose(range(22, 28) if large else [12, 15, 18, *range(20, 28)]) // width, 1)
            backward = functions is DIFFERENTIABLE and chance() < 0.4
            yield (
                rowwise,
                (mixed(), choose(list(functions)), backward, rows * (1 + (large and backward)), width),
            )
    for _ in range(1 if large else 2):
        function, size = choose(["batch_norm", *IMAGE]), choose([(64, 112), (256, 56), (512, 28), (1024, 14)])
        backward = function != "batch_norm_eval" and chance() < 0.4
        dtype, batch = choose(["fp16", "fp32"]), choose([64, 128] if large else [4, 32, 128])
        yield image, (dtype, function, layout(), backward, batch, *size)
    if chance() < 0.6:
        yield (
            optimiser,
            (choose(["fp32", "fp32", "bf16"]), choose([*OPTIMISERS, "clip"]), 4, 2 ** choose([22, 23])),
        )


def suite(powered_rounds=7, other_rounds=15):
    generator, cases = random.Random(SEED), {}
    for powered in [True] * powered_rounds + [False] * other_rounds:
        for builder, arguments in _draws(generator.choice, generator.random, powered):
            name = "_".join([builder.__name__, *(str(int(a) if type(a) is bool else a) for a in arguments)])
            cases.setdefault(name, Case(name, partial(builder, *arguments), powered))
    return list(cases.values())
