"""Completing a launch so that a real GPU can run it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Argument, Buffer, Launch
from dvfsmodel.emulator.emulate import buffer_sizes
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import bare_name


class NotRunnable(DvfsError):
    """The launch can be analysed, but not run here."""


def runnable(launch: Launch, gpu: Gpu) -> Launch:
    """With a size for every buffer: the user's, else as far as the interpreter saw the kernel reach."""
    machine_code(launch)
    if textured := [argument.name for argument in _arguments(launch) if argument.textures]:
        raise NotRunnable(
            f"{launch.name} takes a texture ({textured[0]}), which only its host code can set up. To measure "
            "it, profile the program: `dvfsmodel profile -- PROGRAM`."
        )
    if launch.has_workspace:
        raise NotRunnable(
            f"{bare_name(launch.name)} needs a workspace that only its library can set up. To measure it, "
            "profile the program: `dvfsmodel profile -- PROGRAM`."
        )
    if launch.cluster:
        raise NotRunnable(f"{launch.name} is launched in clusters, which only its host code can ask for.")
    # Where earlier kernels wrote a buffer, our guess at its contents may send the kernel to any address.
    is_guessed = launch.launch_from == "main" and any(
        buffer.contents is None or buffer.is_stale for buffer in buffers(launch)
    )
    if not is_guessed and all(buffer.size_bytes is not None for buffer in buffers(launch)):
        return launch
    try:
        sizes = buffer_sizes(launch, gpu)
    except DvfsError as error:
        if is_guessed:
            raise NotRunnable(str(error)) from error
        raise
    return replace(
        launch,
        arguments=tuple(_sized(argument, sizes) for argument in launch.arguments),
        variables={symbol: _sized(variable, sizes) for symbol, variable in launch.variables.items()},
    )


def machine_code(launch: Launch) -> Path:
    if launch.kernel.cubin is None:
        raise NotRunnable(
            f"The CUDA compiler here cannot build {launch.name} for this GPU. A card before Turing, or a "
            "driver before 580, needs CUDA 12: pip install 'dvfsmodel[cuda12]'."
        )
    return launch.kernel.cubin


def buffers(launch: Launch) -> Iterator[Buffer]:
    """Those that the arguments point to, and those that their contents point to."""

    def held_by(holder: Argument | Buffer) -> Iterator[Buffer]:
        for buffer in holder.buffers.values():
            yield buffer
            yield from held_by(buffer)

    return (buffer for argument in _arguments(launch) for buffer in held_by(argument))


def _arguments(launch: Launch) -> tuple[Argument, ...]:
    return (*launch.arguments, *launch.variables.values())


def _sized(argument: Argument, sizes: Mapping[str, int]) -> Argument:
    sized = {
        offset: replace(buffer, size_bytes=buffer.size_bytes or sizes.get(buffer.name, 0))
        for offset, buffer in argument.buffers.items()
    }
    return replace(argument, buffers=sized)
