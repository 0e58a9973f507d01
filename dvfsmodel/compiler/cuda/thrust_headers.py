"""Headers that older versions of Thrust brought along with any other, so that programs do not name them."""

import re

from dvfsmodel.compiler.cuda.frontend import IMPLIED_HEADER, Source
from dvfsmodel.compiler.cuda.tokens import user_text

_ITERATORS = ("constant", "counting", "discard", "reverse")
_NAMES = {
    "thrust/tuple.h": r"(make_)?tuple\w*|get|tie",
    "thrust/pair.h": r"(make_)?pair",
    "thrust/distance.h": "distance",
    "thrust/advance.h": "advance|next|prev",
} | {f"thrust/iterator/{kind}_iterator.h": f"(make_)?{kind}_iterator" for kind in _ITERATORS}


def thrust_headers(source: Source) -> dict[str, str]:
    """One header that includes those which the program needs and lacks, if there are any."""
    if '/thrust/detail/config.h"' not in source.text:
        return {}
    text = user_text(source)
    scope = "" if re.search(r"using\s+namespace\s+thrust\b", text) else r"thrust\s*::\s*"
    lacking = [
        f"#include <{header}>\n"
        for header, names in _NAMES.items()
        if re.search(rf"\b{scope}({names})\b", text) and f'/{header}"' not in source.text
    ]
    return {IMPLIED_HEADER: "".join(lacking)} if lacking else {}
