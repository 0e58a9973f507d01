"""A transformer with random weights: python pytorch_program.py PHASE [PHASE…]

`train` and `prefill` keep the GPU busy, `decode` waits for the host, `graph` replays that step as a CUDA
graph, and `children` runs it in a forked and a spawned process. Each phase prints its own time.
"""

import multiprocessing
import sys
import time

import torch


def transformer(width, layers):
    layer = torch.nn.TransformerEncoderLayer(width, 16, 4 * width, 0, batch_first=True, device="cuda")
    return torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False).bfloat16()


def tokens(*shape):
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


def repeat(name, step, steps):
    step()
    torch.cuda.synchronize()
    started_s = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    print(f"{name}: {steps} steps in {time.perf_counter() - started_s:.3f} s", flush=True)


def train(steps=60):
    model, batch = transformer(1024, 8), tokens(16, 512, 1024)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)

    def step():
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()

    repeat("train", step, steps)


@torch.no_grad()
def prefill(steps=60):
    model, batch = transformer(4096, 8), tokens(4, 2048, 4096)
    repeat("prefill", lambda: model(batch), steps)


@torch.no_grad()
def decode(steps=600):
    model, token = transformer(1024, 12), tokens(1, 1, 1024)
    repeat("decode", lambda: model(token).argmax().item(), steps)


@torch.no_grad()
def graph(steps=1500):
    model, token = transformer(1024, 12), tokens(1, 1, 1024)
    model(token)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        model(token)
    repeat("graph", captured.replay, steps)


def children():
    """It must come first: a process cannot fork once it has used CUDA."""
    workers = [
        multiprocessing.get_context(how).Process(target=decode, args=(9,)) for how in ("fork", "spawn")
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    for phase in sys.argv[1:]:
        name, _, steps = phase.partition("=")
        globals()[name](*[int(steps)] if steps else [])
