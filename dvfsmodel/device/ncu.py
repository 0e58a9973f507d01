"""Running Nsight Compute. Every run of it goes through here, so that none can set the clocks."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.ncu_report import INSTALL_REMEDY, find_ncu

FIRST_WITH_DRAM_OP_METRICS = 12.0  # the RTX 50 cards
PERMISSION_REMEDY = (
    "An administrator can allow them with the driver option NVreg_RestrictProfilingToAdminUsers=0; "
    "a container needs --cap-add SYS_ADMIN."
)


class NoCounters(DvfsError):
    """Nsight Compute is missing, or may not read this GPU."""


@dataclass(frozen=True)
class NcuRun:
    log: str  # the CSV, among ncu's own messages
    exit_code: int

    def profiles(self) -> list[Profile]:
        """One for each launch that was profiled, in order."""
        from dvfsmodel.readers.ncu import read_ncu_csv

        return read_ncu_csv(self.log) if '"Kernel Name"' in self.log else []

    def refusal(self) -> NoCounters:
        """Why a run that should have profiled something did not."""
        if "ERR_NVGPUCTRPERM" in self.log:
            return NoCounters(f"The GPU's counters are forbidden (ERR_NVGPUCTRPERM). {PERMISSION_REMEDY}")
        cause = next(iter(self.errors), f"it ended with code {self.exit_code}").rstrip(".")
        return NoCounters(f"Nsight Compute cannot read this GPU's counters: {cause}.")

    @property
    def errors(self) -> list[str]:
        lines = self.log.splitlines()
        return [line.removeprefix("==ERROR==").strip() for line in lines if line.startswith("==ERROR==")]


def metrics_for(gpu: Gpu, metrics: Iterable[str]) -> list[str]:
    """Under the names that this card has for them."""
    if gpu.compute_capability < FIRST_WITH_DRAM_OP_METRICS:
        return list(metrics)
    return [re.sub(r"^dram__bytes_(read|write)", r"dram__bytes_op_\1", name) for name in metrics]


def run_ncu(
    metrics: Iterable[str],
    options: Sequence[str],
    command: Sequence[str],
    *,
    environment: Mapping[str, str] = os.environ,
    stdin: int | None = None,
    output: int | IO[Any] = subprocess.DEVNULL,
    timeout_s: float | None = None,
) -> NcuRun:
    """What the command prints goes to `output`, apart from the results."""
    ncu = find_ncu()
    if ncu is None:
        raise NoCounters(f"There is no ncu to read the GPU's counters with. {INSTALL_REMEDY}")
    with tempfile.NamedTemporaryFile(suffix=".csv") as log:
        words = [ncu, "--clock-control", "none", "--target-processes", "all", "--log-file", log.name]
        words += ["--csv", "--print-units", "base", "--metrics", ",".join(metrics)]
        with subprocess.Popen(
            [*words, *options, *command],
            env={**environment, "LC_ALL": "C"},
            stdin=stdin,
            stdout=output,
            stderr=output,
        ) as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(timeout_s)
            finally:
                process.kill()
        return NcuRun(Path(log.name).read_text(encoding="utf-8", errors="replace"), process.returncode)
