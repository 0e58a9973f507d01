"""CuPy, with the run-time compiler of its own CUDA version."""

import ctypes
from importlib.metadata import distributions

from dvfsmodel.compiler.cuda.toolchain import cuda_files

# With both installed, CuPy for CUDA 12 would find NVRTC 13 first. That builds nothing for a card before
# Turing, and nothing that a driver before 580 can load.
if any(distributions(name="cupy-cuda12x")):
    for library in cuda_files("lib*/libnvrtc.so.12")[:1]:
        ctypes.CDLL(str(library))

import cupy

__all__ = ["cupy"]
