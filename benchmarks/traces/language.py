"""Transformers with random weights, written with the operators that their usual implementations call."""

from dataclasses import dataclass

import torch
from operators import BACKENDS
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import sdpa_kernel


@dataclass(frozen=True)
class Design:
    layers: int
    width: int
    heads: int
    inner: int
    vocabulary: int
    activation: str = "gelu"  # or "gelu_by_parts", "relu", "swiglu"
    norm: str = "layer"  # or "rms", "rms_by_parts"
    attention: str = "flash"  # a backend, or "eager", or "eager_fp32" for a softmax in FP32
    key_heads: int | None = None  # fewer than `heads` also brings rotary positions
    causal: bool = True
    dropout: float = 0.0
    experts: int = 0


class RmsByParts(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


NORMS = {"layer": nn.LayerNorm, "rms": nn.RMSNorm, "rms_by_parts": RmsByParts}
ACTIVATIONS = {
    "gelu": F.gelu,
    "relu": F.relu,
    "swiglu": F.silu,
    "gelu_by_parts": lambda x: 0.5 * x * (1 + torch.tanh(0.7978846 * (x + 0.044715 * x.pow(3)))),
}


class FeedForward(nn.Module):
    def __init__(self, design):
        super().__init__()
        gated = design.activation == "swiglu"
        self.up, self.activation = nn.Linear(design.width, design.inner, not gated), design.activation
        self.gate = nn.Linear(design.width, design.inner, False) if gated else None
        self.down = nn.Linear(design.inner, design.width, not gated)

    def forward(self, x):
        inner = ACTIVATIONS[self.activation](self.up(x))
        return self.down(inner * self.gate(x) if self.gate else inner)


class Experts(nn.Module):
    """Each token goes to two experts, and each expert takes an equal share."""

    def __init__(self, design):
        super().__init__()
        self.router = nn.Linear(design.width, design.experts, False)
        self.experts = nn.ModuleList(FeedForward(design) for _ in range(design.experts))

    def forward(self, x):
        tokens = x.flatten(0, 1)
        weights, chosen = self.router(tokens).softmax(-1).topk(2)
        mixed, shares = torch.zeros_like(tokens), chosen.flatten().argsort().chunk(len(self.experts))
        for expert, share in zip(self.experts, shares, strict=True):
            mixed.index_add_(0, share // 2, expert(tokens[share // 2]) * weights.flatten()[share, None])
        return mixed.view_as(x)


def rotated(x, angles):
    first, second = x.chunk(2, -1)
    return x * angles[0] + torch.cat([-second, first], -1) * angles[1]


class Block(nn.Module):
    def __init__(self, design):
        super().__init__()
        self.design, self.head_width = design, design.width // design.heads
        keys, bias = (design.key_heads or design.heads) * self.head_width, not design.key_heads
        self.inputs = nn.ModuleList(nn.Linear(design.width, n, bias) for n in (design.width, keys, keys))
        self.output = nn.Linear(design.width, design.width, bias)
        self.norms = nn.ModuleList(NORMS[design.norm](design.width) for _ in range(2))
        self.feed_forward = (Experts if design.experts else FeedForward)(design)

    def forward(self, x, angles=None, mask=None, cache=None):
        normed = self.norms[0](x)
        q, k, v = (each(normed).unflatten(-1, (-1, self.head_width)).transpose(1, 2) for each in self.inputs)
        if angles is not None:
            q, k = rotated(q, angles), rotated(k, angles)
        if cache is not None:
            k, v = cache(k, v)
        attended = self.output(self.attend(q, k, v, mask).transpose(1, 2).flatten(2))
        x = x + F.dropout(attended, self.design.dropout, self.training)
        return x + F.dropout(self.feed_forward(self.norms[1](x)), self.design.dropout, self.training)

    def attend(self, q, k, v, mask):
        design, repeats = self.design, q.shape[1] // k.shape[1]
        if design.attention in BACKENDS:
            with sdpa_kernel(BACKENDS[design.attention]):
                causal = design.causal and q.shape[2] > 1
                return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=repeats > 1)
        k, v = (each[:, :, None].expand(-1, -1, repeats, -1, -1).flatten(1, 2) for each in (k, v))
        scores = q @ k.mT * self.head_width**-0.5
        scores = scores if mask is None else scores + mask
        return scores.softmax(-1, torch.float32 if design.attention == "eager_fp32" else None).to(v.dtype) @ v


class Transformer(nn.Module):
    def __init__(self, design, length, head):
        super().__init__()
        self.design, self.embedding = design, nn.Embedding(design.vocabulary, design.width)
        self.blocks = nn.ModuleList(Block(design) for _ in range(design.layers))
        self.norm = NORMS[design.norm](design.width)
        self.head = nn.Linear(design.width, design.vocabulary, False) if head else nn.Identity()
        turns = torch.rand(length, design.width // design.heads) * 6.28
        masked = design.causal and design.attention not in BACKENDS
        self.register_buffer("angles", torch.stack([turns.cos(), turns.sin()]) if design.key_heads else None)
        self.register_buffer("mask", torch.full((length, length), -1e4).triu(1) if masked else None)

    def forward(self, tokens, caches=None):
        x = self.embedding(tokens)
        for index, block in enumerate(self.blocks):
            x = block(x, self.angles, self.mask, caches and caches[index])
        return self.head(self.norm(x))


def key_cache(design, batch, context, dtype, static):
    """A layer's earlier keys and values: a fixed buffer, or one that is copied to grow."""
    shape = 2, batch, design.key_heads or design.heads, context, design.width // design.heads
    keys, values = torch.randn(shape, dtype=dtype)

    def grown(k, v):
        return torch.cat([keys, k], 2), torch.cat([values, v], 2)

    def filled(k, v):
        keys[:, :, -1:], values[:, :, -1:] = k, v
        return keys, values

    return filled if static else grown
