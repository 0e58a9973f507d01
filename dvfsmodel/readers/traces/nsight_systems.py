"""Nsight Systems' SQLite export. The program's environment and command line are in it, and are not read."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.files import File
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, GpuEvents, Work, traced_rows
from dvfsmodel.readers.traces.host import CALLS_STRETCH, HostCalls

_SQLITE = b"SQLite format 3\0"
_KIND = "CUPTI_ACTIVITY_KIND_"
_LAUNCH = (
    "demangledName, gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, "
    "staticSharedMemory + dynamicSharedMemory"
)
# A global number has the process in bits 24 to 47, and each process counts its correlations from one.
_PROCESS = "(coalesce({}, 0) >> 24 & 0xFFFFFF)"
_CORRELATION = f"({_PROCESS} << 32) + coalesce(correlationId, 0)"
_EVENT = f"start, end - start, {_CORRELATION.format('globalPid')}, deviceId, {_PROCESS.format('globalPid')}"
DEVICE_TO_HOST = 2
WHOLE_GRAPH = "CUDA graph"


def is_nsight_systems(file: File) -> bool:
    return file.head.startswith(_SQLITE)


def read_nsight_systems(file: File) -> list[Row]:
    with ExitStack() as stack:
        path = file.path
        if not _is_plain_database(path):
            unpacked = stack.enter_context(tempfile.NamedTemporaryFile())
            shutil.copyfileobj(file.stream, unpacked)
            unpacked.flush()
            path = Path(unpacked.name)
        try:
            database = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
            return list(_rows(file.name, stack.enter_context(closing(database))))
        except sqlite3.DatabaseError as error:
            raise DvfsError(
                f"{file.name} is cut off or damaged ({error}). Repeat nsys export --type sqlite."
            ) from None


def _is_plain_database(path: Path) -> bool:
    """SQLite can open neither a pipe nor a gzipped file."""
    if not path.is_file():
        return False
    with path.open("rb") as raw:
        return raw.read(len(_SQLITE)) == _SQLITE


def _rows(name: str, database: sqlite3.Connection) -> Iterator[Row]:
    tables = {table for (table,) in database.execute("SELECT name FROM sqlite_master")}
    if "StringIds" not in tables:
        raise DvfsError(
            f"{name} is a database, but not Nsight Systems'. If nvprof wrote it, export it with "
            "nvprof -i FILE --csv --print-gpu-trace."
        )
    works, (start_ns, duration_ns, correlation, device, process, work) = _events(database, tables)
    if not (work > 1).any():
        if _KIND + "RUNTIME" in tables and _host(database, 0).is_named("Launch").any():
            raise DvfsError(
                f"{name} has the program's calls that launch kernels, but Nsight Systems recorded nothing on "
                "the GPU. That happens where it is older than the driver, or under WSL. Update it and "
                "profile again, or let dvfsmodel trace the program: pass it after --."
            )
        raise DvfsError(f"{name} holds no CUDA kernel. Profile again with nsys profile --trace cuda.")
    origin_ns = start_ns.min()
    host = _host(database, origin_ns) if _KIND + "RUNTIME" in tables else None
    gpu = _gpu_numbers(database, tables, device, process)
    for number in np.unique(gpu).tolist():
        own = gpu == number
        events = GpuEvents(
            works=works,
            work=work[own],
            start_ms=(start_ns[own] - origin_ns) / 1e6,
            duration_ms=duration_ns[own] / 1e6,
            correlation=correlation[own],
        )
        card = _card(database, number) if "TARGET_INFO_GPU" in tables else {}
        for row in traced_rows(f"{name}:{number}", events, host):
            if row["kernel"] == WHOLE_GRAPH:
                row["notes"] = ("Its kernels are not in the trace: profile with --cuda-graph-trace node.",)
            yield row | card


def _events(database: sqlite3.Connection, tables: set[str]) -> tuple[list[Work], Any]:
    """The distinct works, and the events' columns: those of `_EVENT`, then the work."""
    works, parts = [COPY, COPY_TO_HOST], [np.zeros((6, 0), np.int64)]
    for table, work in ("MEMCPY", f"copyKind = {DEVICE_TO_HOST}"), ("MEMSET", "0"):
        if _KIND + table in tables:
            parts.append(_columns(database, f"SELECT {_EVENT}, {work} FROM {_KIND}{table}"))
    if _KIND + "GRAPH_TRACE" in tables:
        graphs = _columns(database, f"SELECT {_EVENT}, graphId FROM {_KIND}GRAPH_TRACE")
        graphs[-1] = len(works)
        works.append(Work(WHOLE_GRAPH))
        parts.append(graphs)
    if _KIND + "KERNEL" in tables:
        kernels = _columns(database, f"SELECT {_EVENT}, {_LAUNCH} FROM {_KIND}KERNEL")
        launches = np.ascontiguousarray(kernels[5:].T)
        _, firsts, launch = np.unique(launches.view(f"V{launches.strides[0]}").ravel(), True, True)
        names = _strings(database, f"SELECT demangledName FROM {_KIND}KERNEL")
        parts.append(np.vstack([kernels[:5], len(works) + launch]))
        for name, x, y, z, *block, registers, shared_bytes in launches[firsts].tolist():
            works.append(Work(names[name], (x, y, z), tuple(block), registers, shared_bytes))
    return works, np.hstack(parts)


def _host(database: sqlite3.Connection, origin_ns: int) -> HostCalls:
    selected = f"start, end - start, {_CORRELATION.format('globalTid')}, coalesce(globalTid, 0), nameId"
    start_ns, duration_ns, correlation, thread, name = _columns(
        database, f"SELECT {selected} FROM {_KIND}RUNTIME"
    )
    names = _strings(database, f"SELECT nameId FROM {_KIND}RUNTIME")
    numbers, name = np.unique(name, return_inverse=True)
    return HostCalls(
        names=[names[number] for number in numbers.tolist()],
        name=name,
        start_ms=(start_ns - origin_ns) / 1e6,
        duration_ms=duration_ns / 1e6,
        correlation=correlation,
        thread=thread,
        stretch=CALLS_STRETCH,
    )


def _gpu_numbers(database: sqlite3.Connection, tables: set[str], device: Any, process: Any) -> Any:
    """A process numbers only the GPUs that it may see, so two processes' device 0 can differ."""
    gpu = device.copy()
    if "TARGET_INFO_CUDA_DEVICE" in tables:
        for number, seen_as, pid in database.execute(
            "SELECT gpuId, cudaId, pid FROM TARGET_INFO_CUDA_DEVICE"
        ):
            if number is not None:
                gpu[(device == seen_as) & (process == pid)] = number
    return gpu


def _card(database: sqlite3.Connection, number: int) -> Row:
    query = "SELECT name, computeMajor + computeMinor / 10.0, smCount FROM TARGET_INFO_GPU WHERE id = ?"
    facts = database.execute(query, [number]).fetchone() or ()
    return {
        name: fact for name, fact in zip(("gpu", "compute_capability", "sms"), facts, strict=False) if fact
    }


def _columns(database: sqlite3.Connection, query: str) -> Any:
    cursor = database.execute(query)
    return np.fromiter(chain.from_iterable(cursor), np.int64).reshape(-1, len(cursor.description)).T


def _strings(database: sqlite3.Connection, numbers: str) -> dict[int, str]:
    """Only those that are asked for: the table also has the command line."""
    return dict(database.execute(f"SELECT id, value FROM StringIds WHERE id IN ({numbers})"))
