"""A second stream, to show what work beside a timed kernel does to its reading."""

from dvfsmodel.device.matched_cupy import cupy
from dvfsmodel.device.timer import Enqueue


class SideStream:
    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream(non_blocking=True)

    def enqueue(self, enqueue: Enqueue) -> None:
        with self._stream:
            enqueue()

    def wait(self) -> None:
        self._stream.synchronize()
