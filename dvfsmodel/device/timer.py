"""Timing work on the current CUDA device: batches in a graph, between events, with the clock they ran at."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dvfsmodel.device.matched_cupy import cupy
from dvfsmodel.device.options import Cache, UnsteadyClock
from dvfsmodel.device.samples import FEWEST_SAMPLES, Sample, Timing, is_finished, summarise

Enqueue = Callable[[], object]  # puts work on the current stream, without waiting

# Starting a graph costs a few microseconds, which a batch this long hides.
BATCH_MS = 1.0
# Building a graph takes longer than running it where launches are tiny.
MOST_LAUNCHES = 256
ROUND_SAMPLES = 8
# An idle card takes a while to reach its clocks, and so does one whose clocks were just set.
LONG_WARM_UP_MS = 250.0
IDLE_S = 0.5
# Enough to fill the caches of a card that is already awake.
SHORT_WARM_UP_MS = 2.0
# Queued ahead of the host while the card has to stay busy.
QUEUE_MS = 5.0
# The order in which SMs are handed blocks outlives a kernel, and moves a short kernel's time by up to 1%.
# A few waves of blocks reshuffle it, so that samples average over it and their interval includes it.
STAMP_BLOCKS_AN_SM = 8
STAMP_THREADS = 1024

_HELPERS = Path(__file__).with_name("timer.cu")
_FLUSH_THREADS = 256


@contextmanager
def nvtx_range(name: str) -> Iterator[None]:
    """Shows up as a named span in Nsight Systems, and as a filter in Nsight Compute."""
    cupy.cuda.nvtx.RangePush(name)
    try:
        yield
    finally:
        cupy.cuda.nvtx.RangePop()


class Batch:
    """Launches of the same work, captured in a graph so that the host's cost of launching drops out."""

    def __init__(self, stream: Any, enqueue: Enqueue, launches: int, duration_ms: float) -> None:
        self.stream, self.launches, self.duration_ms = stream, launches, duration_ms
        with stream:
            stream.begin_capture()
            try:
                for _ in range(launches):
                    enqueue()
            finally:
                self._graph = stream.end_capture()

    def enqueue(self, at_least_ms: float = 0) -> int:
        """Gives the number of launches."""
        repeats = max(1, math.ceil(at_least_ms / self.duration_ms))
        for _ in range(repeats):
            self._graph.launch(self.stream)
        return repeats * self.launches


class Timer:
    """Keep one for a series of timings: it knows whether the card is still warm."""

    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream()
        self._helpers = cupy.RawModule(code=_HELPERS.read_text())
        self._stamp = self._helpers.get_function("dvfsmodel_stamp")
        self._attributes = cupy.cuda.Device().attributes
        self._busy_at_s = -math.inf
        self._flush_bytes: Any = None

    def clocks_changed(self) -> None:
        self._busy_at_s = -math.inf

    def time(
        self, enqueue: Enqueue, cache: Cache = Cache.warm, requested_core_mhz: float | None = None
    ) -> Timing:
        """The time of one `enqueue()`, which may launch several kernels but must not wait or allocate."""
        batch, flushes = self._cold_batches(enqueue) if cache == Cache.cold else (self.batch(enqueue), None)
        return self.time_batch(batch, flushes, requested_core_mhz)

    def batch(self, enqueue: Enqueue) -> Batch:
        self.event_pair_ms(enqueue)  # the first launch also loads the code
        launch_ms = self.event_pair_ms(enqueue)
        if launch_ms < BATCH_MS / 16:  # one event pair around so short a launch measures mostly the host
            trial = Batch(self._stream, enqueue, 16, 16 * launch_ms)
            trial.enqueue()
            launch_ms = self.event_pair_ms(trial.enqueue) / trial.launches
        # A power of two, so that timing the same work again builds the same batch.
        launches = min(MOST_LAUNCHES, 2 ** max(0, round(math.log2(BATCH_MS / launch_ms))))
        return Batch(self._stream, enqueue, launches, launches * launch_ms)

    def time_batch(
        self, batch: Batch, overhead: Batch | None = None, requested_core_mhz: float | None = None
    ) -> Timing:
        """Sample until the stopping rule is met. The time of `overhead` is taken off each sample."""
        count = ROUND_SAMPLES if batch.duration_ms < 10 * BATCH_MS else FEWEST_SAMPLES
        samples: list[Sample] = []
        timing = None
        self.warm_up(batch)
        with nvtx_range("time"):
            while not is_finished(timing, len(samples) * batch.duration_ms):
                fresh = self._sample(batch, count)
                if overhead:
                    overhead_ms = float(np.median([each.time_ms for each in self._sample(overhead, count)]))
                    fresh = [each._replace(time_ms=each.time_ms - overhead_ms) for each in fresh]
                samples += fresh
                timing = summarise(samples, requested_core_mhz)
        self._busy_at_s = time.monotonic()
        if timing is None:
            clocks_mhz = [sample.core_mhz for sample in samples]
            raise UnsteadyClock(
                f"Every sample was rejected: the core clock swung between {min(clocks_mhz):.0f} and "
                f"{max(clocks_mhz):.0f} MHz. Let the GPU cool, or measure at a lower clock."
            )
        return timing

    def warm_up(self, batch: Batch) -> None:
        with nvtx_range("warm up"):
            awake = time.monotonic() - self._busy_at_s < IDLE_S
            batch.enqueue(SHORT_WARM_UP_MS if awake else LONG_WARM_UP_MS)
            self._stream.synchronize()
        self._busy_at_s = time.monotonic()

    def keep_busy(self, batch: Batch, is_done: Callable[[], bool]) -> Sample:
        """Run the batch again and again, with no gap, until told to stop. Gives the means over all of it."""
        launches = 0
        with self._stream:
            stamps = self._new_stamps(2)
            self._take_stamp(stamps[0])
            start = running = self._stream.record()
            while not (launches and is_done()):
                launches += batch.enqueue(QUEUE_MS)
                queued = self._stream.record()
                running.synchronize()
                running = queued
            self._take_stamp(stamps[1])
            self._stream.synchronize()
            readings = cupy.asnumpy(stamps)
        self._busy_at_s = time.monotonic()
        return Sample(cupy.cuda.get_elapsed_time(start, running) / launches, _clock_mhz(*readings))

    def spin(self) -> None:
        self._helpers.get_function("dvfsmodel_spin")((1,), (1,), ())

    def event_pair_ms(self, enqueue: Enqueue) -> float:
        """One reading of the plain kind, launch cost included."""
        with self._stream:
            start = self._stream.record()
            enqueue()
            end = self._stream.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end))

    def _sample(self, batch: Batch, count: int) -> list[Sample]:
        spans = []
        with self._stream:
            stamps = self._new_stamps(count + 1)
            if batch.duration_ms < 10 * BATCH_MS:
                batch.enqueue()  # keeps the card busy while the host queues the first sample
            self._take_stamp(stamps[0])
            for index in range(count):
                start = self._stream.record()
                batch.enqueue()
                spans.append((start, self._stream.record()))
                self._take_stamp(stamps[index + 1])
            self._stream.synchronize()
            readings = cupy.asnumpy(stamps)
        return [
            Sample(cupy.cuda.get_elapsed_time(*span) / batch.launches, _clock_mhz(before, after))
            for span, before, after in zip(spans, readings, readings[1:], strict=False)
        ]

    def _new_stamps(self, count: int) -> Any:
        return cupy.zeros((count, self._attributes["MultiProcessorCount"], 2), np.int64)

    def _take_stamp(self, stamp: Any) -> None:
        sms = len(stamp)
        self._stamp((STAMP_BLOCKS_AN_SM * sms,), (STAMP_THREADS,), (stamp, np.int32(sms)))

    def _cold_batches(self, enqueue: Enqueue) -> tuple[Batch, Batch]:
        """Launches that each follow a flush of L2, and the same flushes alone."""
        if self._flush_bytes is None:
            self._flush_bytes = cupy.zeros(3 * self._attributes["L2CacheSize"], np.uint8)
        kernel = self._helpers.get_function("dvfsmodel_flush")
        blocks = self._flush_bytes.size // (16 * _FLUSH_THREADS)

        def flush() -> None:
            kernel((blocks,), (_FLUSH_THREADS,), (self._flush_bytes,))

        def flush_and_launch() -> None:
            flush()
            enqueue()

        batch = self.batch(flush_and_launch)
        return batch, Batch(self._stream, flush, batch.launches, batch.duration_ms)


def _clock_mhz(before: Any, after: Any) -> float:
    stamped = (before[:, 1] > 0) & (after[:, 1] > 0)
    cycles, nanoseconds = (after - before)[stamped].sum(axis=0)
    return float(1000 * cycles / nanoseconds)
