"""Building the library that traces a program through CUPTI, and reading what it wrote."""

import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda.toolchain import cuda_files
from dvfsmodel.device.local import LocalGpu, newest_cuda
from dvfsmodel.errors import DvfsError

SOURCE = Path(__file__).with_name("tracer.cpp")
# For each process: 512 MB in the temporary folder, and about four million launches with their calls.
MOST_EVENTS = 8_000_000

# As in tracer.cpp.
KERNEL, COPY, FILL, CALL = range(4)
EVENT = np.dtype(
    [
        *((name, "i8") for name in ("start_ns", "end_ns")),
        ("name", "u8"),
        *((name, "u4") for name in ("kind", "correlation", "device", "stream")),
        ("grid", "u4", 3),
        ("shared_bytes", "u4"),
        ("block", "u2", 3),
        ("registers", "u2"),
    ]
)


@dataclass(frozen=True)
class ProcessTrace:
    """What one process did. Times are those of `time.monotonic_ns`."""

    events: NDArray[Any]
    names: dict[int, str]
    devices: dict[int, str]  # the hexadecimal digits of each one's UUID
    errors: list[str]
    is_full: bool  # it reached MOST_EVENTS
    was_displaced: bool  # by a profiler of the program's own
    has_ended: bool  # in good order, so that its last events are there


@dataclass(frozen=True)
class Tracer:
    library: bytes
    cupti: Path

    def environment(self, folder: Path, *, host_calls: bool) -> dict[str, str]:
        """The variables under which a program and its children are traced into this folder."""
        library = folder / "libdvfsmodel_tracer.so"
        library.write_bytes(self.library)
        return {
            "CUDA_INJECTION64_PATH": str(library),
            "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}".strip(),
            # AddressSanitizer otherwise refuses to start behind a preloaded library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
            "DVFSMODEL_TRACE_FOLDER": str(folder),
            "DVFSMODEL_TRACE_CUPTI": str(self.cupti),
            "DVFSMODEL_TRACE_EVENTS": str(MOST_EVENTS),
        } | ({"DVFSMODEL_TRACE_CALLS": "1"} if host_calls else {})


def build_tracer(local: LocalGpu) -> Tracer:
    cupti = _find_cupti(newest_cuda(local))
    key = cache.make_key("tracer", SOURCE.read_bytes(), os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION"))
    if kept := cache.load(key):
        return Tracer(bytes.fromhex(kept[0]), cupti)
    library = _compile(cupti)
    cache.store(key, library.hex(), {})
    return Tracer(library, cupti)


def read_traces(folder: Path) -> list[ProcessTrace]:
    traces = []
    for path in sorted(folder.glob("*.txt")):
        # Events first: a process that is still running writes each name before its use.
        events = np.fromfile(path.with_suffix(".events"), EVENT)
        lines = defaultdict(list)
        for line in path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]:
            topic, _, text = line.partition(" ")
            lines[topic].append(text)
        names, devices = (
            {int(number): text for number, _, text in (line.partition(" ") for line in lines[topic])}
            for topic in ("name", "device")
        )
        marks = (topic in lines for topic in ("full", "displaced", "end"))
        traces.append(ProcessTrace(events, names, devices, lines["error"], *marks))
    return traces


def _find_cupti(newest_major: int) -> Path:
    for major in range(newest_major, 11, -1):
        for folder in ("lib*", "extras/CUPTI/lib64"):
            if found := cuda_files(f"{folder}/libcupti.so.{major}"):
                return found[0]
    package = "nvidia-cuda-cupti" + "-cu12" * (newest_major < 13)
    raise DvfsError(f"Tracing a program needs a CUPTI that suits this GPU and driver: pip install {package}.")


def _compile(cupti: Path) -> bytes:
    compiler = shutil.which("g++") or shutil.which("clang++")
    if compiler is None:
        raise DvfsError("Tracing a program needs g++, once, to build the tracer. Install it.")
    # CUDA 12's wheels keep the headers of CUPTI, the runtime and the compiler apart.
    folders = [cupti.parent.parent / "include", *cuda_files("include")]
    flags = [
        "-shared",
        "-fPIC",
        "-O2",
        "-s",
        "-std=c++14",
        "-fno-exceptions",
        "-fno-threadsafe-statics",
        "-w",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "tracer.so")
        words = [compiler, *flags, *(f"-I{folder}" for folder in folders), str(SOURCE), "-o", str(library)]
        built = subprocess.run(
            [*words, "-Wl,--as-needed", "-ldl", "-lpthread"], capture_output=True, text=True
        )
        if built.returncode:
            raise DvfsError(f"The tracer does not build against {cupti}:\n{built.stderr.strip()}")
        return library.read_bytes()
