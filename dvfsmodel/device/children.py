"""Child processes of our own: how they start, and how they end with their parent."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Result = TypeVar("Result")

# For fewer items, starting processes costs more than it saves.
PARALLEL_FROM = 8


def in_parallel(function: Callable[..., Result], items: Sequence[Any], *arguments: Any) -> Iterator[Result]:
    """`function(item, *arguments)` for each item, in order."""
    if len(items) < PARALLEL_FROM:
        yield from (function(item, *arguments) for item in items)
        return
    from joblib import Parallel, delayed

    yield from Parallel(n_jobs=-1, return_as="generator")(
        delayed(function)(item, *arguments) for item in items
    )


def python_module(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", name, *map(str, arguments)]


def child_environment(gpu_uuid: str) -> dict[str, str]:
    """The child imports what we import, and sees only this GPU: the one that NVML watches."""
    paths = os.pathsep.join(path or os.curdir for path in sys.path)
    return os.environ | {"PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": gpu_uuid}


def end_with_parent() -> None:
    """Exit when standard input closes, even from inside a kernel that never returns."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
