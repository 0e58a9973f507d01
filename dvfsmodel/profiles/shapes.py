"""A grid or a block, as files and people write it."""

import re
from functools import lru_cache

from dvfsmodel.profiles.profile import Dim3


@lru_cache(maxsize=4096)
def dim3(text: str) -> Dim3 | None:
    """`(256, 1, 1)`, `256x1x1` or `256`; None for anything else."""
    sizes = [int(size) for size in re.findall(r"(?<!\d)\d{1,20}", text.removesuffix(".0"))]
    if not 1 <= len(sizes) <= 3 or 0 in sizes or not re.fullmatch(r"[\d\s,;xX×()\[\]]+(\.0)?", text):
        return None
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z
