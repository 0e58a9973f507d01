"""The child process behind a Worker."""

import os
import sys
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from dvfsmodel.device.children import end_with_parent
from dvfsmodel.device.options import AS_FOUND, KernelFailure
from dvfsmodel.errors import DvfsError

# Warm-up and the energy windows take less than this, and launch even a slow kernel at most this often.
MEASURING_S = 15.0
MOST_SLOW_LAUNCHES = 80


def serve(connection: "Connection[Any, Any]", gpu_uuid: str) -> None:
    try:
        from dvfsmodel.device.kernel import LoadedKernel, release_memory
        from dvfsmodel.device.measure import found_setting, measure
        from dvfsmodel.device.nvml import NvmlDevice
        from dvfsmodel.device.timer import Timer

        nvml, timer = NvmlDevice(gpu_uuid), Timer()
    except Exception as error:
        remedy = "Install the one of dvfsmodel[cuda12] and dvfsmodel[cuda13] that suits the driver."
        connection.send(DvfsError(f"CuPy cannot use the GPU: {str(error).strip()}\n{remedy}"))
        return
    # CuPy would shrink a cooperative launch that does not fit, and so time another launch than was asked.
    warnings.filterwarnings("error", "The grid size will be reduced")
    connection.send(True)
    last_request = AS_FOUND
    while True:
        if (task := connection.recv()) is None:
            connection.send(found_setting(timer, nvml))
            continue
        launch, method, request = task
        if request != last_request:
            timer.clocks_changed()
        last_request = request
        try:
            kernel = LoadedKernel(launch)
            connection.send(float(method.timeout_s))
            started_s = time.monotonic()
            kernel.run()
            launch_s = time.monotonic() - started_s
            connection.send(method.timeout_s + MEASURING_S + MOST_SLOW_LAUNCHES * launch_s)
            connection.send(measure(kernel, timer, nvml, method, request))
            del kernel
        except DvfsError as error:
            connection.send(error)
        except Exception as error:  # CuPy's errors share no narrower base
            connection.send(KernelFailure(_explain(launch.name, error)))
            os._exit(1)  # in a spoilt context, each of CuPy's destructors would print a traceback
        release_memory()


def _explain(name: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"The buffers of {name} do not fit on the GPU. Pass a smaller launch, or --buffer NAME=BYTES."
    return (
        f"{name} faulted on the GPU ({error}). Check its launch and arguments; if it reaches past a "
        "buffer, pass --buffer NAME=BYTES, or the indices that it needs with --arg NAME=@file.npy."
    )


if __name__ == "__main__":
    end_with_parent()
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), sys.argv[2])
