"""How a run of `main` ended, in words for the user."""

import re
import signal
from collections.abc import Iterator

from dvfsmodel.compiler.program.recording import QUIET_LIMIT_S, Recording
from dvfsmodel.profiles.names import listed, source_name

_BOOKKEEPING = re.compile("Create|Destroy|Set|Get|Plan")  # a library's functions that launch nothing
_MISSING_FUNCTION = re.compile(r"undefined symbol: (\S+)")


def uncounted_work(recording: Recording, unread_kernels: set[str]) -> list[str]:
    calls = {name.removesuffix("_v2") for name in recording.skipped if not _BOOKKEEPING.search(name)}
    return sorted(calls | unread_kernels)


def warnings_about(recording: Recording, uncounted: list[str]) -> Iterator[str]:
    """For a run that made launches."""
    if problem := _stop(recording) or breakdown(recording):
        yield f"main {problem}. Any launches after that point are not counted."
    elif recording.failed_checks:
        yield "main's own check of its results failed, as they are not computed. It was made to go on" + (
            ", but failed again. Any launches after that point are not counted." if recording.status else "."
        )
    elif recording.status:
        yield (
            f"main {_exit(recording)}. Results are not computed, so its own check may fail. "
            "Any launches after that point are not counted."
        )
    if uncounted:
        yield (
            f"The GPU work of these is not counted, nor are their results known: {listed(uncounted)}. "
            "To include it, build the program and pass it after --."
        )


def why_no_launch(recording: Recording) -> str:
    if _stop(recording) or _MISSING_FUNCTION.search(recording.last_line):
        return f"it {_stop(recording) or breakdown(recording)}."
    absent = sorted(
        {path.name for path in recording.files if not (path.exists() or path.is_relative_to("/etc"))}
    )
    looked = f" It did not find {listed(absent)}." if absent else ""
    ending = breakdown(recording) or _exit(recording)
    return f"it {ending}.{looked} If it takes a command line, pass --main-args."


def breakdown(recording: Recording) -> str | None:
    if found := _MISSING_FUNCTION.search(recording.last_line):
        where = "dvfsmodel's stand-in for CUDA" if re.match(r"cu(da)?[A-Z]", found[1]) else "this file"
        return f"needs {source_name(found[1])}, which is not in {where}"
    if recording.status >= 0 or _stop(recording) or recording.failed_checks:
        return None
    return f"crashed ({str(signal.strsignal(-recording.status)).lower()}){_last_words(recording)}"


def _stop(recording: Recording) -> str | None:
    if recording.status == -signal.SIGPROF:
        return f"was stopped {QUIET_LIMIT_S} s after its last launch"
    return recording.cut_off and f"was stopped {recording.cut_off}"


def _exit(recording: Recording) -> str:
    status = f" with status {recording.status}" if recording.status else ""
    return f"ended{status}{_last_words(recording)}"


def _last_words(recording: Recording) -> str:
    return f' after printing "{recording.last_line}"' if recording.last_line else ""
