"""Which GPU an answer is for, where the user did not name one."""

import logging
from collections.abc import Sequence

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu, get_gpu, matching_gpus, same_gpu
from dvfsmodel.device.local import local_gpus
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.card import card_of

log = logging.getLogger(__name__)


def gpu_of(profiles: Sequence[Profile]) -> Gpu:
    """The one card that these profiles were made for or measured on."""
    first = profiles[0]
    if first.gpu is None:
        fitting = ", ".join(
            gpu.name for gpu in matching_gpus(first.compute_capability, first.sms, first.mem_mhz)
        )
        if first.time_ms and not first.core_mhz:
            raise DvfsError(
                f"The input does not say on which GPU or at which clocks '{first.kernel}' ran. "
                "Pass --measured-on NAME and --measured-at CORE/MEM."
            )
        raise DvfsError(
            f"The input does not say which GPU '{first.kernel}' ran on. Name it with --measured-on NAME"
            + (f" ({fitting} would fit)." if fitting else ", or pass a model of it with --model DIR.")
        )
    if listed := find_gpu(first.gpu):
        return listed
    for local in local_gpus():
        if same_gpu(local.gpu.name, first.gpu):
            return local.gpu
    # Bytes alone do not say how busy an unknown card's memory was, and counts do not say how long it takes.
    if any(each.time_ms is None or (each.dram_bytes and each.dram_utilisation is None) for each in profiles):
        return get_gpu(first.gpu)
    card = card_of(first.gpu, profiles)
    log.info("The %s is not in the catalogue, so only the clocks in the input are known to exist.", card.name)
    return card
