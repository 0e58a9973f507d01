"""The files around a source file that belong with it."""

import os
import re
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

MOST_NEIGHBOURS = 1000  # searched for one that includes a file that does not compile alone
_HEADERS, _SOURCES = (".h", ".hpp", ".cuh"), (".c", ".cc", ".cpp", ".cu")
_INCLUDE = re.compile(rb'(?m)^\s*#\s*include\s*["<]([^">\n\0]+)[">]')


def companions(user_files: frozenset[str]) -> list[Path]:
    """The sources that have the names of included headers, beside them or in `src` beside their folder.

    The headers that those sources include from their own folders count too.
    """
    included = [Path(file).resolve() for file in sorted(user_files)]
    found: list[Path] = []
    for header in (each for each in included if each.suffix in _HEADERS):  # the list grows meanwhile
        for folder, suffix in product((header.parent, header.parent.parent / "src"), _SOURCES):
            source = folder / (header.stem + suffix)
            if source.is_file() and source not in found + included:
                found.append(source)
                beside = {(folder / name).resolve() for name in _includes(source)}
                included += sorted(filter(Path.is_file, beside.difference(included)))
    return [source for source in found if source not in included]


def includer(path: Path) -> Path | None:
    """A file beside it that includes it."""
    others = (each for each in islice(sorted(path.parent.glob("*.cu")), MOST_NEIGHBOURS) if each != path)
    return next((each for each in others if path.name in (name.name for name in _includes(each))), None)


def _includes(path: Path) -> list[Path]:
    with suppress(OSError), path.open("rb") as file:
        return [Path(os.fsdecode(name)) for name in _INCLUDE.findall(file.read(1 << 16))]
    return []
