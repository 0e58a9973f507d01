"""Running a user's program once, with its kernels traced and the GPU's power and clocks read."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.monitor import Readings, monitoring
from dvfsmodel.device.tracer import KERNEL, ProcessTrace, Tracer, read_traces
from dvfsmodel.device.user import give_to_caller, program_keywords
from dvfsmodel.errors import DvfsError

STANDARD_ERROR = 2  # takes the program's output, as ours holds the results
GRACE_S = 10  # for a program to end once it has been told to


@dataclass(frozen=True)
class Run:
    start_ns: int
    end_ns: int
    traces: list[ProcessTrace]
    readings: dict[str, Readings]  # by the GPU's UUID
    was_interrupted: bool

    def span_ns(self) -> tuple[int, int]:
        """From the first launch to the last, as far as the traces tell, else the program's start and end."""
        launches = [
            kernels for trace in self.traces if len(kernels := trace.events[trace.events["kind"] == KERNEL])
        ]
        if not launches:
            return self.start_ns, self.end_ns
        is_whole = not any(trace.is_full or trace.was_displaced or trace.errors for trace in self.traces)
        last_ns = max(each["end_ns"].max() for each in launches) if is_whole else self.end_ns
        return int(min(each["start_ns"].min() for each in launches)), int(last_ns)


def check_program(command: Sequence[str]) -> None:
    if not command or not shutil.which(command[0], path=program_keywords({})["env"].get("PATH")):
        raise DvfsError(f"There is no program '{' '.join(command[:1])}' to run. Name one after --.")


def run_program(
    command: Sequence[str],
    gpus: Sequence[LocalGpu],
    tracer: Tracer | None,
    *,
    host_calls: bool = False,
    environment: Mapping[str, str] | None = None,
    stdin: int | None = None,
) -> Run:
    """A program that fails gives no answer: its total would be that of a part."""
    with tempfile.TemporaryDirectory(prefix="dvfsmodel-") as folder:
        tracing = tracer.environment(Path(folder), host_calls=host_calls) if tracer else {}
        keywords = program_keywords({**(environment or {}), **tracing})
        give_to_caller(Path(folder))
        with monitoring([each.uuid for each in gpus]) as readings:
            start_ns = time.monotonic_ns()
            exit_code = _wait(subprocess.Popen(command, stdin=stdin, stdout=STANDARD_ERROR, **keywords))
            end_ns = time.monotonic_ns()
        if exit_code:
            raise DvfsError(f"{command[0]} ended with code {exit_code}. Check that it runs on its own.")
        return Run(start_ns, end_ns, read_traces(Path(folder)), readings, was_interrupted=exit_code is None)


def _wait(process: "subprocess.Popen[bytes]") -> int | None:
    """None after Ctrl-C, which the terminal has sent to the program as well."""
    try:
        return process.wait()
    except KeyboardInterrupt:
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)
        return None
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)
        process.kill()
