"""NumPy for arrays, and a device whose time passes only as it works, at the fake card's clocks.

A kernel whose name says "fault" or "hang" does so. The rest take `work_ns`, and half as long again after a
flush of L2.
"""

import ctypes
import json
import os
import random
import time
from functools import cache
from types import SimpleNamespace

import numpy as np
from fake_injection import Traced
from fake_state import load, mark_process, running_clocks, visible_cards, work_ns

HOST_LAUNCH_NS = 9000
GRAPH_LAUNCH_NS = 1000
CLOCK_SETTLING_NS = 60e6  # a new clock is reached only after this much work
SMS = 4

mark_process(visible_cards()[0]["uuid"])
load.is_here = True
_traced = Traced(visible_cards()[0]) if "CUDA_INJECTION64_PATH" in os.environ else None
_noise = random.Random(0)
device = SimpleNamespace(
    now_ns=1e9,
    cycles=0.0,
    clocks=None,
    settling_ns=0.0,
    error=None,
    captured=None,
    ranges=[],
    compiled=[],
    loaded=[],
    copied={},
    profiling=False,
)


def __getattr__(name):
    return getattr(np, name)


class Array(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)


def zeros(shape, dtype=float):
    return np.zeros(shape, dtype).view(Array)


def asnumpy(array):
    return np.array(array)


def negative(array, out):
    _launch("cupy_negative", (1, 1, 1), (1, 1, 1))


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


@cache
def _duration_ns(kernels, clocks):
    return sum(
        30e3 if "flush" in kernel else work_ns(kernel, *clocks) * (1.5 if "flush" in before else 1)
        for before, kernel in zip(("", *kernels), kernels, strict=False)
    )


def _run(kernels, launch_ns):
    card = visible_cards()[0]
    load.since_s = None if "spin" in kernels[0] else load.since_s or time.monotonic()
    wanted = running_clocks(card)
    if device.clocks in (None, wanted) or device.settling_ns > CLOCK_SETTLING_NS:
        device.clocks, device.settling_ns = wanted, 0.0
    core, mem = device.clocks
    if card.get("swinging_clock"):
        core *= _noise.uniform(0.4, 1)
    nanoseconds = (launch_ns + _duration_ns(kernels, (core, mem))) * _noise.gauss(1, 0.0005)
    device.now_ns += nanoseconds
    device.settling_ns += nanoseconds
    device.cycles += nanoseconds * core / 1000


def _launch(kernel, grid, block):
    if device.captured is not None:
        device.captured.append(kernel)
        return
    if "hang" in kernel:
        time.sleep(600)
    if "fault" in kernel:
        device.error = RuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")
    _run((kernel,), HOST_LAUNCH_NS)
    if _traced:
        _traced.launch(kernel, grid, block, work_ns(kernel, *running_clocks(visible_cards()[0])))
    if log := os.environ.get("FAKE_NCU_LAUNCHES"):
        with open(log, "a") as file:  # noqa: PTH123
            print(json.dumps([os.getpid(), kernel, grid, block, device.profiling]), file=file)


def _synchronize():
    if device.error:
        raise device.error
    if _traced:
        _traced.wait()
    time.sleep(0.0002)


class Function:
    ptr = 1

    def __init__(self, name):
        self.name = name

    def __call__(self, grid, block, arguments=(), shared_mem=0, enable_cooperative_groups=False):
        if self.name == "dvfsmodel_stamp":
            # Each SM's counter starts somewhere else.
            arguments[0][:] = [(device.cycles + 1e9 * sm, device.now_ns) for sm in range(SMS)]
        else:
            device.arguments = arguments
            _launch(self.name, grid, block)


class RawModule:
    def __init__(self, code=""):
        device.compiled.append(code)

    def load(self, cubin):
        if b"release 13." in cubin and visible_cards()[0]["driver_cuda"] < 13000:
            raise RuntimeError("CUDA_ERROR_INVALID_IMAGE: device kernel image is invalid")
        device.loaded.append(cubin)

    def get_function(self, name):
        return Function(name)

    def get_global_var(self, name):
        return name


class Stream:
    def __del__(self):
        if device.error:
            raise device.error

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def begin_capture(self):
        device.captured = []

    def end_capture(self):
        kernels, device.captured = tuple(device.captured), None
        return SimpleNamespace(launch=lambda stream: _run(kernels, GRAPH_LAUNCH_NS))

    def record(self):
        return SimpleNamespace(at_ns=device.now_ns, synchronize=_synchronize)

    def synchronize(self):
        _synchronize()


cuda = SimpleNamespace(
    Module=RawModule,
    Stream=Stream,
    Device=lambda index=0: SimpleNamespace(
        attributes={"MultiProcessorCount": SMS, "L2CacheSize": 1 << 16}, use=lambda: None
    ),
    get_elapsed_time=lambda start, end: (end.at_ns - start.at_ns) / 1e6,
    driver=SimpleNamespace(funcSetAttribute=lambda *_: None),
    nvtx=SimpleNamespace(RangePush=device.ranges.append, RangePop=lambda: device.ranges.append(None)),
    runtime=SimpleNamespace(
        deviceSynchronize=_synchronize,
        memcpy=lambda to, source, size, kind: device.copied.update({to: ctypes.string_at(source, size)}),
        profilerStart=lambda: setattr(device, "profiling", True),
        profilerStop=lambda: setattr(device, "profiling", False),
    ),
)
