"""The program that Nsight Compute profiles: a trivial kernel, then each pickled launch once."""

import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from dvfsmodel.compiler.launch import Launch
from dvfsmodel.device.children import end_with_parent
from dvfsmodel.device.kernel import LoadedKernel, release_memory
from dvfsmodel.device.matched_cupy import cupy


def replay(launches: Sequence[Launch]) -> None:
    # If even this one is not profiled, the fault lies with the machine and not with a kernel.
    flag = cupy.zeros(1)
    _profiled(lambda: cupy.negative(flag, out=flag))
    for launch in launches:
        kernel = LoadedKernel(launch)
        release_memory()  # ncu saves and restores all that is allocated
        _profiled(kernel.run)
        del kernel


def _profiled(run: Callable[[], object]) -> None:
    run()
    cupy.cuda.runtime.profilerStart()
    run()
    cupy.cuda.runtime.deviceSynchronize()
    cupy.cuda.runtime.profilerStop()


if __name__ == "__main__":
    end_with_parent()
    replay(pickle.loads(Path(sys.argv[1]).read_bytes()))
