"""Source files, programs, exports and tables, all turned into profiles."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dvfsmodel.catalogue.entries import catalogue
from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.requests import is_code, kernel_names, launch_requests
from dvfsmodel.device.local import has_cupy, local_gpus
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import is_called, listed
from dvfsmodel.profiles.profile import Profile

if TYPE_CHECKING:
    from pandas import DataFrame

Input: TypeAlias = "str | os.PathLike[str] | DataFrame"

log = logging.getLogger(__name__)


def profile(
    inputs: "Input | Sequence[Input]" = (),
    *,
    program: Sequence[str] = (),
    counters: bool = False,
    watch_s: float | None = None,
    gpu: str | Gpu | None = None,
    static: bool = False,
    measured_on: str | None = None,
    measured_at: tuple[float, float] | None = None,
    mem_mhz: Sequence[float] = (),
    **launch: Any,
) -> list[Profile]:
    """What is known of each kernel in source files, traces, profiler exports, logs and tables.

    `program` is run once and traced, with Nsight Compute's counters if `counters`. `watch_s` samples whatever
    the local GPU is running for that many seconds.

    A source file runs on the local GPU if that is built like `gpu`, and is only analysed otherwise or with
    `static`. Without `gpu`, it is for the local card or the first in the catalogue that has `mem_mhz`. Its
    launches come from its `main` (`main_args`, `no_main`) and from `kernel`, `grid`, `block`, `shared`,
    `args` and `buffer_bytes`. It is compiled with `defines` and `include_dirs`. A folder that `generate`
    wrote brings its own launches.
    """
    given = as_sources(inputs)
    if not given and not program and watch_s is None:
        raise DvfsError(
            "Give an input: a .cu file, a trace, a profiler export, a table, "
            "--watch SECONDS, or -- and a program."
        )
    card = get_gpu(gpu) if isinstance(gpu, str) else gpu
    code = [path for path in given if isinstance(path, Path) and is_code(path)]
    files = [each for each in given if not (isinstance(each, Path) and is_code(each))]
    several = len(given) + bool(program) > 1
    requests = [request for path in code for request in launch_requests(path, among_others=several, **launch)]
    if not code and (unused := [name for name, value in launch.items() if value and name != "kernel"]):
        raise DvfsError(f"A launch ({', '.join(unused)}) applies only to source files. Leave it out.")
    if counters and not (code or program):
        raise DvfsError("--counters applies only to what is run: a source file, or -- and a program.")

    # Each kind of input has its own heavy imports, which the others should not wait for.
    measured = []
    if files:
        from dvfsmodel.readers.read import read_profiles

        clocks = measured_at and ClockPair(*measured_at)
        measured += read_profiles(files, measured_on=measured_on, measured_at=clocks, expected=card)
    if program:
        from dvfsmodel.device.program import profile_program

        measured += profile_program(program, counters=counters)
    if watch_s is not None:
        from dvfsmodel.device.watch import watch_gpu

        measured += watch_gpu(watch_s)
    if any(each.timeline for each in measured):
        from dvfsmodel.model.library.estimates import with_estimates

        measured = with_estimates(measured)
    analysed = _profile_sources(requests, card or default_gpu(mem_mhz), static, counters) if requests else []
    return _named(measured, analysed, kernel_names(launch.get("kernel")), several or not code)


def default_gpu(mem_mhz: Sequence[float] = ()) -> Gpu:
    """The first card that has these memory clocks: the local one, then the catalogue's from the V100 on."""
    cards = [local.gpu for local in local_gpus()[:1]] + catalogue()

    def clocks_lacking(gpu: Gpu) -> tuple[int, int]:
        usable = {*gpu.mem_clocks_mhz, *gpu.deferred_mem_clocks_mhz}
        return len(set(mem_mhz) - usable), len(set(mem_mhz) - set(gpu.listed_mem_clocks_mhz))

    return min(cards, key=clocks_lacking)


def as_sources(inputs: "Input | Sequence[Input]") -> "list[Path | DataFrame]":
    """One input or several, as a list of existing paths and DataFrames."""
    if isinstance(inputs, list | tuple):
        return [source for each in inputs for source in as_sources(each)]
    if not isinstance(inputs, str | os.PathLike):
        if not hasattr(inputs, "to_csv"):
            raise DvfsError(f"An input is a path or a DataFrame, not {inputs!r}.")
        return [inputs]  # type: ignore[list-item]
    if not Path(inputs).exists():
        raise DvfsError(f"There is no file {inputs}. Check its name and the folder that you are in.")
    return [Path(inputs)]


def _named(
    measured: list[Profile], analysed: list[Profile], wanted: Sequence[str], check: bool
) -> list[Profile]:
    """Source files give only the wanted kernels in the first place."""
    if not wanted:
        return measured + analysed
    names = list(dict.fromkeys(each.kernel for each in measured))
    for name in wanted if check else ():
        # In a source file, template arguments may be spelt through typedefs.
        in_source = any(is_called(each.kernel, name.partition("<")[0]) for each in analysed)
        if not in_source and not any(is_called(each, name) for each in names):
            remedy = f"Pass --kernel with one of: {listed(names)}." if names else "Check its spelling."
            raise DvfsError(f"The input has no kernel '{name}'. {remedy}")
    chosen = {each for each in names if any(is_called(each, name) for name in wanted)}
    cut = {each.timeline for each in measured if each.kernel not in chosen} - {None}
    kept = (each for each in measured if each.kernel in chosen)
    return [replace(each, timeline=None) if each.timeline in cut else each for each in kept] + analysed


def _profile_sources(requests: list[LaunchRequest], gpu: Gpu, static: bool, counters: bool) -> list[Profile]:
    local = [] if static else local_gpus()[:1]
    if local and local[0].gpu.compute_capability == gpu.compute_capability:
        if has_cupy():
            from dvfsmodel.device.live import measure_source

            return [each for request in requests for each in measure_source(request, counters=counters)]
        log.info("Analysing the source, as running it on this GPU needs CuPy: see `dvfsmodel doctor`.")
    from dvfsmodel.emulator.source import profile_sources

    return profile_sources(requests, gpu)
