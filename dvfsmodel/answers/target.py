"""Which GPU an answer is for."""

import logging
from collections.abc import Sequence

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu, same_gpu
from dvfsmodel.device.local import local_gpus
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.card import card_of, with_own_memory_clock
from dvfsmodel.profiles.profile import Profile

log = logging.getLogger(__name__)

UNNAMED = "unnamed"


def known_gpu(name: str) -> Gpu | None:
    """The catalogue's card of this name, else this machine's."""
    return find_gpu(name) or next((each.gpu for each in local_gpus() if same_gpu(each.gpu.name, name)), None)


def target_gpu(named: Gpu | None, profiles: Sequence[Profile]) -> Gpu:
    """The card that was named, else the one that these profiles were made for or measured on."""
    first = profiles[0]
    if known := named or (first.gpu and known_gpu(first.gpu)):
        own = {name for name in {each.gpu for each in profiles} if name is None or same_gpu(name, known.name)}
        return with_own_memory_clock(known, [each for each in profiles if each.gpu in own])
    if first.gpu is None and not (first.compute_capability and first.sms):
        clocks = " and its clocks with --measured-at CORE/MEM" if first.time_ms and not first.core_mhz else ""
        raise DvfsError(
            f"The input does not say which GPU '{first.kernel}' ran on. "
            f"Name it with --measured-on NAME{clocks}."
        )
    card = card_of(first.gpu or UNNAMED, profiles)
    log.info(
        "The %s card is not in the catalogue, so its intervals are wide. %s",
        card.name,
        card.sources["guessed"],
    )
    return card
