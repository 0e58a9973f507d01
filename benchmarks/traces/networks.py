"""Whole networks to score on. Each builder gives one step; `deep` is false for one block of each shape."""

from dataclasses import replace
from functools import partial

import torch
import vision
from language import Design, Transformer, key_cache
from operators import OPTIMISERS, TYPES
from torch.nn import functional as F

LLAMA = Design(12, 4096, 32, 14336, 32000, "swiglu", "rms_by_parts", key_heads=8)
SMALL_LLAMA = Design(16, 2048, 16, 5632, 32000, "swiglu", "rms", "cudnn", key_heads=4)
MIXTURE = Design(8, 2048, 16, 4096, 32000, "swiglu", "rms", key_heads=4, experts=4)
GPT = Design(24, 1024, 16, 4096, 50304)
ENCODER = Design(12, 768, 12, 3072, 30528, attention="efficient", causal=False, dropout=0.1)
# The architectures and shapes of the public A100 PCIe sweep, under its names.
PUBLIC = {
    "bertmodel_large": Design(24, 1024, 16, 4096, 30522, attention="eager", causal=False),
    "gpt2model_gpt2": Design(12, 768, 12, 3072, 50257, "gelu_by_parts", attention="eager"),
    "optmodel_opt-1p3b": Design(24, 2048, 32, 8192, 50272, "relu", attention="eager_fp32"),
    "qwen2model_qwen2-1p5b": Design(28, 1536, 12, 8960, 151936, "swiglu", "rms_by_parts", "eager_fp32", 2),
}
_SHORT = [(batch, length) for batch in (8, 32) for length in (128, 512)]
PUBLIC_SHAPES = [
    *(("bertmodel_large", "bf16", *shape) for shape in _SHORT),
    *(("gpt2model_gpt2", dtype, *shape) for dtype in ("bf16", "fp32") for shape in _SHORT),
    *(("optmodel_opt-1p3b", "bf16", batch, length) for batch in (2, 8) for length in (128, 2048)),
    *(("qwen2model_qwen2-1p5b", "bf16", *shape) for shape in ((1, 128), (1, 4096), (8, 128))),
]


def _transformer(design, dtype, batch, length, deep, head=True):
    torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
    network = Transformer(design if deep else replace(design, layers=1), length, head).to(TYPES[dtype])
    return network, torch.randint(design.vocabulary, (batch, length))


def prefill(design, dtype, batch, length, deep):
    network, tokens = _transformer(design, dtype, batch, length, deep, head=False)
    return torch.no_grad()(partial(network.eval(), tokens))


def decode(design, batch, context, graph, deep):
    network, tokens = _transformer(design, "bf16", batch, 1, deep)
    caches = [key_cache(design, batch, context, torch.bfloat16, graph) for _ in network.eval().blocks]
    step = torch.no_grad()(lambda: tokens.copy_(network(tokens, caches).argmax(-1)))
    if graph and deep:
        step = captured(step)
    return lambda: (step(), tokens.cpu())


def captured(step):
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    # A graph does not keep its inputs alive.
    return lambda alive=step: graph.replay()


def _training(network, inputs, labels, optimiser, mixed):
    update = OPTIMISERS[optimiser](network.parameters())

    def step():
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed):
            loss = F.cross_entropy(network(inputs).flatten(0, -2), labels.flatten())
        loss.backward()
        update.step()
        update.zero_grad()

    return step


def train_text(design, dtype, batch, length, optimiser, deep):
    network, tokens = _transformer(design, dtype.replace("mixed", "fp32"), batch, length, deep)
    return _training(network, tokens, tokens.roll(1), optimiser, dtype == "mixed")


def _image_network(architecture, dtype, layout, batch, side, deep):
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = False, True
    dtype = TYPES[dtype.replace("mixed", "fp32")]
    memory_format = torch.channels_last if layout == "nhwc" else torch.contiguous_format
    network = architecture(deep).to(dtype=dtype, memory_format=memory_format)
    return network, vision.images(batch, side, dtype, memory_format)


def classify(architecture, dtype, layout, batch, deep, side=224):
    network, images = _image_network(architecture, dtype, layout, batch, side, deep)
    return torch.no_grad()(partial(network.eval(), images))


def train_images(architecture, dtype, layout, batch, optimiser, deep):
    network, images = _image_network(architecture, dtype, layout, batch, 224, deep)
    return _training(network, images, torch.randint(1000, (batch,)), optimiser, dtype == "mixed")


NETWORKS = {
    "prefill_llama_b2_s4096": partial(prefill, LLAMA, "bf16", 2, 4096),
    "decode_llama_b1": partial(decode, LLAMA, 1, 1024, False),
    "train_gpt_b8_s1024": partial(train_text, GPT, "mixed", 8, 1024, "adamw"),
    "vision_resnet_b256": partial(classify, vision.resnet, "fp16", "nhwc", 256),
    "prefill_gpt_b16_s1024": partial(prefill, GPT, "fp16", 16, 1024),
    "decode_llama_b64_graph": partial(decode, LLAMA, 64, 2048, True),
    "vision_vit_b128": partial(classify, vision.vit, "bf16", "nchw", 128),
    "train_llama_b4_s2048": partial(train_text, SMALL_LLAMA, "bf16", 4, 2048, "adamw_fused"),
    "vision_convnext_b128": partial(classify, vision.convnext, "bf16", "nhwc", 128),
    "prefill_llama_b1_s512": partial(prefill, LLAMA, "fp16", 1, 512),
    "decode_llama_b32": partial(decode, LLAMA, 32, 4096, False),
    "vision_vgg_b64": partial(classify, vision.vgg, "tf32", "nchw", 64),
    "train_resnet_b128": partial(train_images, vision.resnet, "mixed", "nhwc", 128, "sgd"),
    "prefill_mixture_b4_s2048": partial(prefill, MIXTURE, "bf16", 4, 2048),
    "vision_decoder_b4": partial(classify, vision.decoder, "fp16", "nchw", 4, side=64),
    "decode_llama_b1_graph": partial(decode, LLAMA, 1, 1024, True),
    "decode_gpt_b8": partial(decode, GPT, 8, 512, False),
    "prefill_encoder_b64_s384": partial(prefill, ENCODER, "tf32", 64, 384),
    "vision_mobilenet_b256": partial(classify, vision.mobilenet, "fp16", "nchw", 256),
    "train_encoder_b32_s256": partial(train_text, ENCODER, "mixed", 32, 256, "adamw_fused"),
    "train_lstm_b256": partial(train_images, vision.lstm, "tf32", "nchw", 256, "adamw"),
    "train_vit_b64": partial(
        train_images, partial(vision.vit, width=768, layers=12), "mixed", "nchw", 64, "adamw"
    ),
    "train_resnet_b32": partial(train_images, vision.resnet, "tf32", "nchw", 32, "sgd"),
    "vision_resnet_b8": partial(classify, vision.resnet, "tf32", "nchw", 8),
} | {
    f"{name}_p{dtype}_b{batch}_s{length}_modeprefill": partial(prefill, PUBLIC[name], dtype, batch, length)
    for name, dtype, batch, length in PUBLIC_SHAPES
}
