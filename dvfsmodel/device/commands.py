"""The words that apply a setting, for someone else to run. Nothing here changes one."""

import os
import re
import subprocess
import tempfile
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import FIRST_WITH_CORE_LOCK, FIRST_WITH_MEMORY_LOCK, ClockPair, Gpu
from dvfsmodel.device.local import local_gpus
from dvfsmodel.device.options import is_top_memory_clock
from dvfsmodel.errors import DvfsError

SlurmVersion = tuple[int, int]
# Until this release Slurm set application clocks, which need both clocks. From it on, Slurm locks each one.
FIRST_SLURM_WITH_LOCKS = (26, 5)


class Commands(NamedTuple):
    apply: tuple[str, ...]
    undo: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # for standard error

    @property
    def lines(self) -> tuple[str, ...]:
        """Safe to pipe into a shell, which runs only the first part."""
        return (*self.apply, *(f"# undo: {line}" for line in self.undo))


def smi_commands(gpu: Gpu, clocks: ClockPair | None = None, power_limit_w: float | None = None) -> Commands:
    """They name one card, because nvidia-smi otherwise changes every GPU of the node."""
    if local := [each for each in local_gpus() if each.gpu.name == gpu.name]:
        if local[0].is_mig:
            raise DvfsError("A MIG instance has no clocks or limit of its own. Ask for the whole card.")
        from dvfsmodel.device.nvml import NvmlDevice

        nvml = NvmlDevice(local[0].uuid)
        card, persistent, limit_w = local[0].uuid, nvml.is_persistent(), nvml.configured_power_limit_w()
        others = ", ".join(each.uuid for each in local[1:])
        notes = [f"These lines are for device {local[0].index}. The others are {others}."] if others else []
    else:
        card, persistent, limit_w = "0", False, gpu.power_limit_w
        notes = [
            "Replace -i 0 with the card's UUID from `nvidia-smi -L`, as CUDA may number GPUs differently."
        ]
    # Without persistence mode, a GPU that nothing uses forgets its settings as soon as nvidia-smi exits.
    mode_back = "--persistence-mode=0" if local else ""
    steps = [] if persistent else [("--persistence-mode=1", mode_back)]
    if clocks:
        steps += _clock_steps(gpu, clocks)
        notes += _doubts(gpu)
    if power_limit_w:
        steps.append((f"--power-limit={power_limit_w:g}", f"--power-limit={limit_w:g}" if limit_w else ""))
    return Commands(
        tuple(f"nvidia-smi -i {card} {apply}" for apply, _ in steps),
        tuple(f"nvidia-smi -i {card} {undo}" for _, undo in reversed(steps) if undo),
        tuple(notes),
    )


def slurm_commands(gpu: Gpu, clocks: ClockPair | None = None, power_limit_w: float | None = None) -> Commands:
    """The option for `srun` or `sbatch`, in the form that the installed Slurm takes."""
    if power_limit_w or not clocks:
        raise DvfsError(
            "Slurm has no option for a GPU's power limit. Pass --knob clocks, or give your administrator "
            "the lines of --format nvidia-smi for the job's prolog and epilog."
        )
    version = slurm_version()
    core, both = f"--gpu-freq={clocks.core_mhz:.0f}", f",memory={clocks.mem_mhz:.0f}"
    notes = ["Slurm sets the clocks only for steps that srun starts, not for a batch script's own commands."]
    notes += _doubts(gpu)
    if version is None or version < FIRST_SLURM_WITH_LOCKS:
        if version is None and not _lowers_memory(gpu, clocks):
            notes.append(f"No Slurm was found here. For 26.05 or later, leave out '{both}'.")
        return Commands((core + both,), notes=tuple(notes))
    if _needs_application_clocks(gpu, clocks):
        raise DvfsError(
            f"Slurm {version[0]}.{version[1]:02} locks clocks, and the {gpu.name} cannot lock "
            f"{clocks.core_mhz:g}/{clocks.mem_mhz:g} MHz. Use --format nvidia-smi."
        )
    return Commands((core + both * _lowers_memory(gpu, clocks),), notes=tuple(notes))


def slurm_version() -> SlurmVersion | None:
    """Asked with a configuration of our own: lacking one, srun would search the network for its cluster."""
    with tempfile.NamedTemporaryFile("w") as configuration:
        print("ClusterName=none", "SlurmctldHost=localhost", sep="\n", file=configuration, flush=True)
        environment = os.environ | {"SLURM_CONF": configuration.name}
        try:
            asked = subprocess.run(["srun", "--version"], env=environment, capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return None
    match = re.search(rb"(\d+)\.(\d+)", asked.stdout)
    return (int(match[1]), int(match[2])) if match else None


def _doubts(gpu: Gpu) -> list[str]:
    if gpu.clocks_from != "measurements":
        return []
    return [
        f"The {gpu.name}'s clocks are those of its measurements, which may have been overclocked. The driver "
        "takes only pairs that `nvidia-smi -q -d SUPPORTED_CLOCKS` lists: `dvfsmodel gpus --add` reads yours."
    ]


def _clock_steps(gpu: Gpu, clocks: ClockPair) -> list[tuple[str, str]]:
    core, mem = f"{clocks.core_mhz:.0f}", f"{clocks.mem_mhz:.0f}"
    if _needs_application_clocks(gpu, clocks):
        return [(f"--applications-clocks={mem},{core}", "--reset-applications-clocks")]
    steps = [(f"--lock-gpu-clocks={core},{core}", "--reset-gpu-clocks")]
    if _lowers_memory(gpu, clocks):
        steps.append((f"--lock-memory-clocks={mem},{mem}", "--reset-memory-clocks"))
    return steps


def _needs_application_clocks(gpu: Gpu, clocks: ClockPair) -> bool:
    first = FIRST_WITH_MEMORY_LOCK if _lowers_memory(gpu, clocks) else FIRST_WITH_CORE_LOCK
    return gpu.compute_capability < first


def _lowers_memory(gpu: Gpu, clocks: ClockPair) -> bool:
    return not is_top_memory_clock(clocks.mem_mhz, gpu.mem_clocks_mhz)
