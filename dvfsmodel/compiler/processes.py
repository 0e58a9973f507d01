"""Child processes that never outlast the work that needs them, however that ends."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dvfsmodel.errors import DvfsError

TOOL_LIMIT_S = 300

Result = TypeVar("Result")
Process = subprocess.Popen[Any]


class TooSlowError(DvfsError):
    pass


@dataclass
class _Job:
    is_over: bool = False
    processes: set[Process] = field(default_factory=set)


_JOBS: ContextVar[tuple[_Job, ...]] = ContextVar("jobs", default=())  # that this thread works for


@contextmanager
def beside(work: Callable[[], Result]) -> Iterator[Future[Result]]:
    """Do `work` in another thread. Leaving the block, as on Ctrl-C, ends the processes that it started."""
    job, context = _Job(), copy_context()
    context.run(_JOBS.set, (*_JOBS.get(), job))
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(context.run, work)
        finally:
            job.is_over = True
            for process in list(job.processes):
                kill(process)


@contextmanager
def child(command: Sequence[str | Path], **options: Any) -> Iterator[Process]:
    jobs = _JOBS.get()
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            for job in jobs:
                job.processes.add(process)
            if any(job.is_over for job in jobs):
                kill(process)
            yield process
        finally:
            kill(process)
    if any(job.is_over for job in jobs):
        raise CancelledError  # what a killed process printed is no result


@contextmanager
def later(delay_s: float, action: Callable[[], object]) -> Iterator[None]:
    """Do `action` if the block lasts that long."""
    timer = threading.Timer(delay_s, action)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def kill(process: Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # nvcc leaves its work to children


def run_tool(command: Sequence[str | Path], folder: Path, limit_s: float | None = None) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed."""
    with child(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C", "TMPDIR": "."},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            output, _ = process.communicate(timeout=limit_s or TOOL_LIMIT_S)
        except subprocess.TimeoutExpired:
            raise TooSlowError(
                f"{Path(command[0]).name} did not finish in {TOOL_LIMIT_S} s. "
                "Move the kernel to a smaller file, or unroll less."
            ) from None
    return process.returncode == 0, output
