"""Finding and running NVIDIA's programs: those of the PyPI wheels, else a system toolkit's."""

import os
import shutil
import sys
from pathlib import Path

from dvfsmodel.catalogue.gpu import Gpu

OLDEST_TARGET = 7.5  # of CUDA 13
INSTALL_HINT = "pip install 'cuda-toolkit[nvcc,nvvm,nvrtc,cudart,cccl,crt]==13.*'"
_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH")


def cuda_files(pattern: str) -> list[Path]:
    """The matches of a pattern such as `bin/ptxas` in every CUDA installation, the best first."""
    wheels = [folder for entry in sys.path for folder in Path(entry, "nvidia").glob("cu*")]
    wheels.sort(key=lambda folder: folder.name)  # cu13 before CUDA 12's cuda_nvcc
    on_path = shutil.which("nvcc")
    homes = (
        os.environ.get("CUDA_HOME"),
        on_path and Path(on_path).resolve().parent.parent,
        "/usr/local/cuda",
    )
    roots = [*wheels, *(Path(home) for home in homes if home)]
    return [path.absolute() for root in roots for path in sorted(root.glob(pattern))]


def find_nvcc() -> Path | None:
    """nvcc, if there is one and a host compiler for it to preprocess with."""
    has_host_compiler = "NVCC_CCBIN" in os.environ or (shutil.which("gcc") and shutil.which("g++"))
    return next(iter(cuda_files("bin/nvcc")), None) if has_host_compiler else None


def find_nvrtc() -> Path | None:
    return next(iter(cuda_files("lib*/libnvrtc.so.*")), None)


def fingerprint() -> list[object]:
    """Whatever about this machine's tools could change what they build."""
    tools = [tool for tool in (find_nvcc() or find_nvrtc(), *cuda_files("bin/ptxas")) if tool]
    return [*((str(tool), tool.stat().st_mtime_ns) for tool in tools), *map(os.environ.get, _SETTINGS)]


def target(compute_capability: float) -> str:
    """`sm_70` and so on. From Hopper on, `sm_90a` and the like add the card's own instructions."""
    return f"sm_{round(compute_capability * 10)}" + "a" * (compute_capability >= 9.0)


def ptx_target(gpu: Gpu) -> str:
    return target(max(gpu.compute_capability, OLDEST_TARGET))
