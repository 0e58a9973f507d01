"""The whole catalogue: the shipped cards, and the user's own, which are TOML files."""

import re
import tomllib
from functools import cache
from pathlib import Path

from dvfsmodel.catalogue.entry import gpu_from_dict, gpu_to_dict
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.shipped import shipped_gpus
from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import home_folder


def catalogue() -> list[Gpu]:
    """Every known card, the V100 first. A user's entry takes the place of a shipped one of its name."""
    return list({gpu.name: gpu for gpu in (*shipped_gpus(), *user_gpus())}.values())


def user_gpus() -> tuple[Gpu, ...]:
    return _read_folder(home_folder() / "gpus")


def read_entry(path: Path) -> Gpu:
    try:
        return gpu_from_dict(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise DvfsError(f"{path} is not a catalogue entry: {error}. See docs/gpus.md.") from error


def entry_path(gpu: Gpu) -> Path:
    """Where the user's catalogue keeps this card."""
    return home_folder() / "gpus" / (re.sub(r"\W+", "-", gpu.name) + ".toml")


def add_gpu(gpu: Gpu, force: bool = False) -> Path:
    """Put a card into the user's own catalogue. Only `force` replaces another entry of theirs."""
    import tomli_w

    path, text = entry_path(gpu), tomli_w.dumps(gpu_to_dict(gpu))
    if not force and path.exists() and path.read_bytes() != text.encode():
        raise DvfsError(
            f"You already have another entry for '{gpu.name}', {path}. Pass --force to replace it."
        )
    with draft_of(path) as draft:
        draft.write_bytes(text.encode())
    _read_folder.cache_clear()
    return path


@cache
def _read_folder(folder: Path) -> tuple[Gpu, ...]:
    return tuple(read_entry(path) for path in sorted(folder.glob("*.toml")))
