"""The driver's part in tracing: it starts the library that CUDA_INJECTION64_PATH names, and feeds CUPTI."""

import ctypes
import os
import time
from uuid import UUID

LAUNCH, SYNCHRONIZE, GET_DEVICE = 1, 2, 3


class Traced:
    """Here a kernel takes real time, which a wait sleeps through."""

    def __init__(self, card):
        self._cupti = ctypes.CDLL(os.environ["FAKE_CUPTI"])  # the program's own, as PyTorch brings one
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
        self._cupti.fake_device(0, UUID(card["uuid"][4:]).bytes)
        self._idle_at_ns = 0

    def launch(self, kernel, grid, block, duration_ns):
        now_ns = time.time_ns()
        self._call(GET_DEVICE, now_ns - 200, now_ns - 100)
        self._call(LAUNCH, now_ns, now_ns + 2000)
        start_ns = max(now_ns + 3000, self._idle_at_ns + 1000)
        self._idle_at_ns = start_ns + round(duration_ns)
        times = map(ctypes.c_uint64, (start_ns, self._idle_at_ns))
        self._cupti.fake_kernel(kernel.encode(), *times, grid[0], block[0])

    def start_own_profiler(self):
        """As a library that is linked against CUPTI does: a preloaded one is found first."""
        ignore = self._ignore = ctypes.CFUNCTYPE(None)(lambda: None)
        assert ctypes.CDLL(None).cuptiActivityRegisterCallbacks(ignore, ignore) == 0

    def wait(self):
        now_ns = time.time_ns()
        time.sleep(max(0, self._idle_at_ns - now_ns) / 1e9)
        self._call(SYNCHRONIZE, now_ns, time.time_ns())

    def _call(self, number, *times_ns):
        self._cupti.fake_call(number, *map(ctypes.c_uint64, times_ns))
