"""What a launch does, counted by Nsight Compute or else from its source."""

import logging
import pickle
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from itertools import takewhile

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.device.children import child_environment, in_parallel, python_module
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.ncu import NoCounters, metrics_for, run_ncu
from dvfsmodel.device.options import Cache, Counts, Method
from dvfsmodel.device.rows import filled_in
from dvfsmodel.device.user import privileged
from dvfsmodel.device.worker import SETUP_TIMEOUT_S
from dvfsmodel.emulator.emulate import emulate
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import bare_name
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.ncu_metrics import METRICS, QUICK_METRICS

log = logging.getLogger(__name__)

# Starting ncu takes seconds, but it prints nothing until its end: a crash loses this many counts at most.
LAUNCHES_A_RUN = 300

_OTHER_METRICS = [name for name in METRICS if name not in QUICK_METRICS]


class LaunchCounter:
    """Says once that the counters cannot be had, and counts from the source from then on."""

    def __init__(self, local: LocalGpu, method: Method) -> None:
        self._local, self._method = local, method
        self._use_profiler = method.counts in (Counts.all, Counts.quick)

    def count(self, launches: Sequence[Launch]) -> Iterator[list[Profile | None]]:
        """The launches' counts in their order, some at a time. None where there are none to be had."""
        while launches:
            some = launches[:LAUNCHES_A_RUN]
            counts: list[Profile | None] = [*self._profile(some)]
            if len(counts) < len(some):
                rest = some[len(counts) :]
                if self._use_profiler:
                    log.warning("Nsight Compute failed on %s: its counts come from the source.", rest[0].name)
                    rest = rest[:1]
                counts += in_parallel(from_source, rest, self._local.gpu)
            yield counts
            launches = launches[len(counts) :]

    def _profile(self, launches: Sequence[Launch]) -> list[Profile]:
        if self._use_profiler:
            try:
                return profile_launches(self._local, launches, self._method)
            except NoCounters as refusal:
                log.warning("%s Counts come from the source instead.", refusal)
                self._use_profiler = False
        return []


def profile_launches(local: LocalGpu, launches: Sequence[Launch], method: Method) -> list[Profile]:
    """The counters of each launch, up to the first that fails under the profiler.

    It takes two runs. Saving and restoring memory between replay passes empties L2, so whatever depends on
    the cache is read in a run of a single pass.
    """
    traffic = _replay(local, launches, method, QUICK_METRICS)
    if method.counts == Counts.quick or not traffic:
        return traffic
    instructions = _replay(local, launches[: len(traffic)], method, _OTHER_METRICS)
    return [filled_in(first, second) for first, second in zip(traffic, instructions, strict=False)]


def _replay(
    local: LocalGpu, launches: Sequence[Launch], method: Method, metrics: Sequence[str]
) -> list[Profile]:
    cache_control = "all" if method.cache == Cache.cold else "none"
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(launches, file)
        file.flush()
        with privileged():  # by default the driver shows its counters to root alone
            run = run_ncu(
                metrics_for(local.gpu, metrics),
                ["--page", "raw", "--profile-from-start", "off", "--cache-control", cache_control],
                python_module("dvfsmodel.device.replay", file.name),
                environment=child_environment(local.uuid),
                stdin=subprocess.PIPE,
                timeout_s=SETUP_TIMEOUT_S + len(launches) * method.timeout_s,
            )
    profiles = list(takewhile(lambda each: each.warp_instructions or each.warp_efficiency, run.profiles()))
    if not profiles:
        raise run.refusal()
    pairs = zip(launches, profiles[1:], strict=False)
    return [profile for _, profile in takewhile(lambda pair: _is_of(*pair), pairs)]


def _is_of(launch: Launch, profile: Profile) -> bool:
    """Were ncu to leave a launch out, every later one would otherwise get its neighbour's counters."""
    is_named = bare_name(profile.kernel) in launch.kernel.entry
    return is_named and (profile.grid, profile.block) == (launch.grid, launch.block)


def from_source(launch: Launch, gpu: Gpu) -> Profile | None:
    try:
        return emulate(launch, gpu)
    except DvfsError as error:
        log.warning("%s has no counts: %s", launch.name, error)
        return None
