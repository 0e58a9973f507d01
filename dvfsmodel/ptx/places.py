"""Which line of the user's source an instruction came from, by the `.loc` directives of `-lineinfo`."""

import re
from bisect import bisect_right
from pathlib import PurePath

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"\n]*)"', re.MULTILINE)
_LOCATION = re.compile(
    r"^[ \t]*\.(?:(?:\w+\s+\.)?(?P<function>entry)\b"
    r"|loc\s+(?P<here>\d+\s+\d+\s+\d+)(?:.*inlined_at\s+(?P<caller>\d+\s+\d+\s+\d+))?)"
)
_LIBRARY_HEADER = re.compile(r"/(?:nvidia|cuda[-\d.]*|targets|usr)/(?:.*/)?include/|^[\w.]+\.(?:h|hpp)$")


class Places:
    """Code that was inlined from CUDA's headers, such as atomicAdd, is put at the line that calls it."""

    def __init__(self, ptx: str) -> None:
        files = dict(_FILE.findall(ptx))
        libraries = {number for number, path in files.items() if _LIBRARY_HEADER.search(path)}
        self._starts, self._places = [0], [""]
        known: dict[tuple[str, ...], str] = {}
        for ptx_line, text in enumerate(ptx.split("\n") if files else (), 1):
            if not (found := _LOCATION.match(text)):
                continue
            place = ""
            if not found["function"]:
                here, caller = (tuple((found[name] or "").split()) for name in ("here", "caller"))
                file, line, _ = here
                if file in libraries and caller:
                    file, line, _ = caller
                    place = known.get(caller, "")
                if line == "0":  # the compiler's own code
                    continue
                place = known[here] = place or f"{PurePath(files.get(file, '?')).name}:{line}"
            self._starts.append(ptx_line)
            self._places.append(place)

    def of(self, ptx_line: int) -> str:
        return self._places[bisect_right(self._starts, ptx_line) - 1] or f"PTX line {ptx_line}"
