"""Nsight Compute's counters for every launch of a program, child processes included."""

import logging
import os
from collections.abc import Sequence

from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.ncu import NoCounters, metrics_for, run_ncu
from dvfsmodel.device.run import STANDARD_ERROR
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.merge import merge_launches
from dvfsmodel.readers.ncu_metrics import QUICK_METRICS

log = logging.getLogger(__name__)


def count_program(command: Sequence[str], local: LocalGpu) -> list[Profile]:
    """Every launch is read, as ncu does not say which it skipped and cannot share a run with a tracer."""
    log.info("Reading the counters takes tens of milliseconds a launch: give a long job only a few steps.")
    # ncu needs the C locale, but the program keeps the user's.
    locale = [f"LC_ALL={os.environ['LC_ALL']}"] if "LC_ALL" in os.environ else ["-u", "LC_ALL"]
    try:
        run = run_ncu(
            metrics_for(local.gpu, QUICK_METRICS),
            ["--cache-control", "none", "--page", "raw"],
            ["env", *locale, *command],
            output=STANDARD_ERROR,
        )
        if any("application returned an error code" not in error for error in run.errors):
            raise run.refusal()
    except NoCounters as refusal:
        raise DvfsError(
            f"{refusal} Without --counters, the program is traced, which needs neither."
        ) from refusal
    if run.exit_code:  # its total would be that of a part
        raise DvfsError(
            f"{command[0]} ended with code {run.exit_code} under Nsight Compute. Check that it runs alone."
        )
    return merge_launches(run.profiles())
