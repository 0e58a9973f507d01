"""One stage of record.py, in a process of its own: stages.py STAGE FOLDER SECONDS [--times-only]."""

import gc
import json
import random
import sys
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median

import torch
from networks import NETWORKS, captured
from operators import suite
from torch.profiler import ProfilerActivity, profile, record_function, schedule

STAGE, FOLDER, SECONDS, TIMES_ONLY = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), len(sys.argv) > 4
BEYOND_L2_BYTES = 120e6
HOST_BOUND_S = 150e-6  # a shorter call is replayed in a CUDA graph
WARM_UP_S = 45
MODES = {
    "shapes": {"record_shapes": True},
    "plain": {},
    "cuda": {"activities": [ProfilerActivity.CUDA]},
    "stacks": {"record_shapes": True, "with_stack": True},
}
synchronise = torch.cuda.synchronize


def for_each(items, action, seconds):
    """One failure, or a slow machine, must not cost the rest."""
    deadline_s = time.time() + seconds
    for index, item in enumerate(items):
        if time.time() > deadline_s:
            print(f"{STAGE}: {action.__name__} stopped after {index} of {len(items)}", flush=True)
            return
        try:
            torch.manual_seed(0)
            action(item)
            synchronise()
        except Exception as error:
            print(f"{STAGE}: {action.__name__} {getattr(item, 'name', item)}: {error!r:.150}", flush=True)


def built(builder, **options):
    """A default device slows every operator's call, so it holds only while tensors are made."""
    with torch.device("cuda"):
        return builder(**options)


def note(**record):
    with (FOLDER / f"{STAGE}.jsonl").open("a") as notes:
        print(json.dumps(record), file=notes)


def timed(step, count=1):
    synchronise()
    began_s = time.perf_counter()
    for _ in range(count):
        step()
    synchronise()
    return (time.perf_counter() - began_s) / count


def settle(name, step, seconds, calls=1):
    """Keep the GPU at work, and time the second half."""
    count = max(round(seconds / 2 / timed(step, 2)), 1)
    began_s = time.time()
    timed(step, count)
    middle_s = time.time()
    step_ms = 1e3 * timed(step, count) / calls
    note(name=name, began_s=began_s, middle_s=middle_s, ended_s=time.time(), step_ms=step_ms)


def in_rotation(case):
    """Copies of the call that together outgrow L2, for two cases in three."""
    before = torch.cuda.memory_allocated()
    calls = [built(case.build)[0]]
    copies = BEYOND_L2_BYTES // max(torch.cuda.memory_allocated() - before, 5e6)
    calls += [built(case.build)[0] for _ in range(int(copies) * (random.Random(case.name).random() < 2 / 3))]
    for call in calls * 2:
        call()
    return calls


def prepared(case):
    """Calls to measure, each with L2 as it would be in the loop, or else in a network."""
    if case.powered:
        yield from cycle(in_rotation(case))
    call, fresh = built(case.build)
    call()
    while True:
        large = sum(tensor.nbytes for tensor in fresh) > 4e6
        SCRATCH.neg_() if large else SCRATCH.sum()
        for tensor in fresh:
            tensor.data.mul_(1)
        yield call


def operator_power(case):
    calls = in_rotation(case)

    def step():
        for call in calls:
            call()

    call_s = timed(step, 3) / len(calls)
    if call_s < HOST_BOUND_S and getattr(calls[0], "func", torch.autograd.grad) is not torch.autograd.grad:
        calls *= max(60 // len(calls), 1)
        step = captured(step)
    # The power limit, which only these can meet, takes longer to settle than the sensor.
    heavy = case.name.startswith(("product", "attention", "convolution"))
    settle(case.name, step, 0.64 if heavy else 0.44, len(calls))


def operator_trace(case):
    for _, call in zip(range(3), prepared(case), strict=False):
        with record_function(case.name):
            call()


@contextmanager
def counted(name):
    synchronise()
    span = torch.cuda.nvtx.range_start(name)
    torch.cuda.profiler.start()
    try:
        yield
        synchronise()
    finally:
        torch.cuda.profiler.stop()
        torch.cuda.nvtx.range_end(span)


def operator_counters(case):
    calls = prepared(case)
    call = next(calls)
    with counted(case.name):
        call()


def warmed(name, deep=True):
    gc.collect()
    step = built(NETWORKS[name], deep=deep)
    timed(step, 2)
    return step


def network_power(name):
    step, host_s = warmed(name), []
    for _ in range(3):
        synchronise()
        began_s = time.perf_counter()
        step()
        host_s.append(time.perf_counter() - began_s)
    note(name=name, host_ms=1e3 * median(host_s))
    settle(name, step, 0.4 if TIMES_ONLY else 0.7 if name.endswith("modeprefill") else 1.4)


def trace(name, step, mode, lead_in_s=0.0):
    """With a lead-in, the trace begins once the clock has settled."""
    step_s = timed(step)
    steps, lead_in = min(max(round(0.08 / step_s), 2), 4), round(lead_in_s / step_s)
    plan = {"schedule": schedule(wait=0, warmup=lead_in, active=steps, repeat=1)} if lead_in else {}
    with profile(**MODES[mode.replace("shallow", "shapes")], **plan) as profiler:
        for index in range(lead_in + steps):
            step()
            if index in (lead_in - 1, lead_in + steps - 1):
                synchronise()
            profiler.step()
    profiler.export_chrome_trace(str(FOLDER / f"{name}.{mode}.json.gz"))
    note(name=name, mode=mode, steps=steps)


def network_traces(name):
    step = warmed(name)
    trace(name, step, "shapes")
    if not TIMES_ONLY and not name.endswith("modeprefill"):
        trace(name, step, "plain", lead_in_s=0.4)
    if not TIMES_ONLY and name in (
        "decode_llama_b1",
        "decode_gpt_b8",
        "train_resnet_b32",
        "vision_resnet_b8",
    ):
        trace(name, step, "cuda")
        trace(name, step, "stacks")


def shallow_trace(name):
    trace(name, warmed(name, deep=False), "shallow")


def network_counters(name):
    step = warmed(name, deep=False)
    SCRATCH.sum()
    with counted(name):
        step()


def warm_up(item):
    if isinstance(item, str):
        warmed(item, deep=False)
        torch.cuda.empty_cache()
    else:
        built(item.build)[0]()


def operators(cases):
    if not TIMES_ONLY:
        for_each([case for case in cases if case.powered], operator_power, SECONDS - 20)
    with profile(record_shapes=True) as profiler:
        for_each(cases, operator_trace, 20)
    profiler.export_chrome_trace(str(FOLDER / "operators.json.gz"))


def networks(names):
    # A profiler leaves the process slower, so all the unprofiled runs come first.
    for_each(names, network_power, 0.55 * SECONDS)
    for_each(names, network_traces, 0.45 * SECONDS)
    if not TIMES_ONLY:
        for_each(names, shallow_trace, 8)


SCRATCH = torch.randn(2**25, device="cuda")
gc.freeze()
items = suite() if STAGE.startswith("operator") else list(NETWORKS)
for_each(items, warm_up, WARM_UP_S)
gc.freeze()
torch.cuda.empty_cache()
(FOLDER / f"{STAGE}.ready").touch()
while not (FOLDER / f"{STAGE}.go").exists():
    time.sleep(0.05)
if STAGE.endswith("counters"):
    for_each(items, operator_counters if STAGE.startswith("operator") else network_counters, SECONDS)
else:
    (operators if STAGE == "operators" else networks)(items)
torch.cuda.empty_cache()
(FOLDER / f"{STAGE}.done").touch()
