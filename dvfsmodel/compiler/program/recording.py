"""One confined run of a program, and all that it told the stand-in for the CUDA runtime."""

import json
import os
import re
import signal
import struct
import sys
from collections import Counter, deque
from collections.abc import Callable, Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from dvfsmodel.compiler.processes import child, kill, later
from dvfsmodel.compiler.program.answers import WORD_BYTES, Answers
from dvfsmodel.compiler.program.build import HostBuild
from dvfsmodel.errors import DvfsError

PROCESSOR_LIMIT_S = 30
WALL_LIMIT_S = 120  # a sleep takes no time, so only a deadlock or a crowded machine gets this far
QUIET_LIMIT_S = 10  # of processor time since the last launch: by then it is checking the results
SECOND_QUIET_LIMIT_S = 1
MOST_LAUNCHES = 1_000_000
MOST_TOLD_BYTES = 2 << 30
LARGEST_MEMORY_BYTES = 32 << 30

_CONFINE = Path(__file__).with_name("confine.py")
_HEAD = struct.Struct("2q")
_LIBRARY = re.compile(r"/(proc|sys|dev)/.*|/etc/ld\.so\.cache|.*\.so(\.\d+)*")
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH")  # the program sees no other variable of the environment


@dataclass
class Recording:
    launches: Counter[bytes] = field(default_factory=Counter)  # as runtime/launches.h tells them, in order
    latest: deque[bytes] = field(default_factory=lambda: deque(maxlen=1000))
    snapshots: list[bytes] = field(default_factory=list)  # of uploaded contents, numbered from 1
    files: set[Path] = field(default_factory=set)  # that it read, or looked for
    skipped: set[str] = field(default_factory=set)  # functions of libraries such as cuBLAS
    status: int = 0  # negative for a signal
    cut_off: str | None = None  # the limit that it reached while it was still launching
    # It was made to go on after each. They are known by the place that last read an array, or are 0.
    failed_checks: set[int] = field(default_factory=set)
    lacked_input: bool = False
    last_line: str = ""
    has_started: bool = False


def record(
    program: HostBuild, words: Sequence[str], answers: Answers, checks: Set[int], *, is_second: bool
) -> Recording:
    """`words` are the command line, which may end in `< FILE`. Earlier runs failed the `checks`."""
    recording = Recording()
    with ExitStack() as stack:
        output = stack.enter_context(os.fdopen(os.memfd_create("output"), "w+b"))
        told, telling = _pipe(stack)
        asking, answering = _pipe(stack)
        given = stack.enter_context(os.fdopen(os.memfd_create("input"), "w+b", buffering=0))
        has_input = len(words) > 2 and words[-2] == "<"
        given.write(Path(words[-1]).read_bytes() if has_input else b"\n")
        given.seek(0)
        recording.files |= {Path(words[-1]).absolute()} if has_input else set()
        pipes = telling.fileno(), asking.fileno()
        settings = _settings(program, words[:-2] if has_input else words, is_second) | {"pipes": pipes}
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        process = stack.enter_context(
            child(
                [sys.executable, "-I", "-S", _CONFINE, json.dumps(settings)],
                env=environment | {"MALLOC_ARENA_MAX": "1", "OMP_WAIT_POLICY": "passive"},
                stdin=given,
                stdout=output,
                stderr=output,
                pass_fds=pipes,
            )
        )
        telling.close()

        def stop(limit: str) -> None:
            recording.cut_off = limit
            kill(process)

        def answer(question: str) -> None:
            if question.startswith("kernel") and not recording.launches:
                recording.lacked_input = given.tell() > 0 and not has_input
            content = struct.pack(f"{len(checks)}q", *checks) if question == "checks" else answers(question)
            answering.write(struct.pack("q", len(content) // WORD_BYTES) + content)
            answering.flush()

        with later(WALL_LIMIT_S, lambda: stop(f"after {WALL_LIMIT_S} s")):
            if limit := _listen(told, recording, answer):
                stop(limit)
            recording.status = process.wait()
        if recording.status in (-signal.SIGKILL, -signal.SIGXCPU) and not recording.cut_off:
            recording.cut_off = f"after {PROCESSOR_LIMIT_S} s of processor time"
        recording.lacked_input |= not recording.launches and given.tell() > 0 and not has_input
        recording.last_line = _last_line(output)
    if not recording.has_started:
        raise DvfsError(f"it cannot be confined on this machine ({recording.last_line or recording.status})")
    return recording


def _settings(program: HostBuild, words: Sequence[str], is_second: bool) -> dict[str, object]:
    machine_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "path": sys.path,
        "runtime": str(program.runtime),
        "program": str(program.library),
        "words": list(words),
        "is_second": is_second,
        "quiet_s": SECOND_QUIET_LIMIT_S if is_second else QUIET_LIMIT_S,
        "processor_s": PROCESSOR_LIMIT_S,
        "memory_bytes": min(machine_bytes // 3, LARGEST_MEMORY_BYTES),
    }


def _listen(told: BinaryIO, recording: Recording, answer: Callable[[str], None]) -> str | None:
    """Until the program ends, or reaches the limit that is returned."""
    launches = told_bytes = 0
    while len(head := told.read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if not 0 <= size <= MOST_TOLD_BYTES - told_bytes:
            return f"after passing {MOST_TOLD_BYTES >> 30} GiB of data"
        if len(content := told.read(size)) < size:
            break
        told_bytes += size
        if kind == ord("L"):
            recording.launches[content] += 1
            recording.latest.append(content)
            if (launches := launches + 1) > MOST_LAUNCHES:
                return f"after {MOST_LAUNCHES:,} launches"
        elif kind == ord("C"):
            recording.snapshots.append(content)
        elif kind == ord("F") and not _LIBRARY.fullmatch(path := os.fsdecode(content)):
            recording.files.add(Path(path))
        elif kind == ord("X"):
            recording.skipped.add(content.decode())
        elif kind == ord("G"):
            recording.failed_checks.update(struct.unpack("q", content))
        elif kind == ord("?"):
            answer(content.decode())
        recording.has_started = True
    return None


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    return stack.enter_context(os.fdopen(reading, "rb")), stack.enter_context(os.fdopen(writing, "wb"))


def _last_line(output: BinaryIO) -> str:
    """Without the characters that a terminal would act on."""
    output.seek(max(output.seek(0, os.SEEK_END) - 4096, 0))
    line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    return "".join(character if character.isprintable() else " " for character in line).strip()[-200:]
