"""Source files, programs, exports and tables, all turned into profiles."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dvfsmodel.catalogue.entries import catalogue
from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.requests import is_code, launch_requests
from dvfsmodel.device.local import has_cupy, local_gpus
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

if TYPE_CHECKING:
    from pandas import DataFrame

Input: TypeAlias = "str | os.PathLike[str] | DataFrame"
SOURCES_WORTH_PROCESSES = 8  # for fewer, starting the workers costs more than it saves

log = logging.getLogger(__name__)


def profile(
    inputs: "Input | Sequence[Input]" = (),
    *,
    program: Sequence[str] = (),
    gpu: str | Gpu | None = None,
    static: bool = False,
    measured_on: str | None = None,
    measured_at: tuple[float, float] | None = None,
    mem_mhz: Sequence[float] = (),
    **launch: Any,
) -> list[Profile]:
    """What is known of each kernel in source files, profiler exports and tables, or in a run of `program`.

    A source file runs on the local GPU if that is built like `gpu`, and is only analysed otherwise or with
    `static`. Without `gpu`, it is for the local card or the first in the catalogue that has `mem_mhz`. Its
    launch is given by `kernel`, `grid`, `block`, `shared`, `args`, `buffer_bytes`, `defines` and
    `include_dirs`. A folder that `generate` wrote brings its own launches.
    """
    given = as_sources(inputs)
    if not given and not program:
        raise DvfsError(
            "Give an input: a .cu file, a profiler export, a measurements table, or -- and a program."
        )
    card = get_gpu(gpu) if isinstance(gpu, str) else gpu
    code = [path for path in given if isinstance(path, Path) and is_code(path)]
    files = [each for each in given if not (isinstance(each, Path) and is_code(each))]
    requests = [request for path in code for request in launch_requests(path, **launch)]
    if not code and (unused := [name for name, value in launch.items() if value and name != "kernel"]):
        raise DvfsError(f"A launch ({', '.join(unused)}) applies only to source files. Leave it out.")

    # Each kind of input has its own heavy imports, which the others should not wait for.
    measured = []
    if files:
        from dvfsmodel.readers.read import read_profiles

        clocks = measured_at and ClockPair(*measured_at)
        measured += read_profiles(files, measured_on=measured_on, measured_at=clocks, expected=card)
    if program:
        from dvfsmodel.device.program import profile_program

        measured += profile_program(program)
    profiles = _named(measured, launch.get("kernel"))
    if requests:
        profiles += _profile_sources(requests, card or default_gpu(mem_mhz), static)
    return profiles


def default_gpu(mem_mhz: Sequence[float] = ()) -> Gpu:
    """The first card that has these memory clocks: the local one, then the catalogue's from the V100 on."""
    cards = [local.gpu for local in local_gpus()[:1]] + catalogue()

    def clocks_lacking(gpu: Gpu) -> int:
        return len(set(mem_mhz) - {*gpu.mem_clocks_mhz, *gpu.deferred_mem_clocks_mhz})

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


def _named(profiles: list[Profile], kernel: str | None) -> list[Profile]:
    if kernel is None or not profiles:
        return profiles
    from dvfsmodel.profiles.names import is_called

    if chosen := [each for each in profiles if is_called(each.kernel, kernel)]:
        return chosen
    names = list(dict.fromkeys(each.kernel for each in profiles))
    raise DvfsError(
        f"The input has no kernel '{kernel}'. Pass --kernel with one of: {', '.join(names[:20])}."
    )


def _profile_sources(requests: list[LaunchRequest], gpu: Gpu, static: bool) -> list[Profile]:
    local = [] if static else local_gpus()[:1]
    if local and local[0].gpu.compute_capability == gpu.compute_capability:
        if has_cupy():
            from dvfsmodel.device.live import measure_source

            return [each for request in requests for each in measure_source(request)]
        log.info("Analysing the source, as running it on this GPU needs CuPy: see `dvfsmodel doctor`.")
    from dvfsmodel.emulator.source import profile_source

    if len(requests) < SOURCES_WORTH_PROCESSES:
        return [each for request in requests for each in profile_source(request, gpu)]
    from joblib import Parallel, delayed

    analysed = Parallel(n_jobs=-1)(delayed(profile_source)(request, gpu) for request in requests)
    return [each for of_one_request in analysed for each in of_one_request]
