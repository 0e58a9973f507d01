"""Profiling every kernel of any program in one run, child processes included."""

from collections.abc import Sequence

from dvfsmodel.device.local import local_gpu
from dvfsmodel.device.run import check_program
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile


def profile_program(command: Sequence[str], counters: bool = False) -> list[Profile]:
    """A Profile for each distinct launch, with how often the program made it."""
    from dvfsmodel.device.program_counters import count_program

    check_program(command)
    profiles = count_program(command, local_gpu())
    if not profiles:
        raise DvfsError(f"{command[0]} launched no CUDA kernel. Check that it uses the GPU.")
    return profiles
