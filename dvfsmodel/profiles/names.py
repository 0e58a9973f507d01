"""A kernel's name as its author wrote it."""

import ctypes
import re
import sys
from functools import cache, lru_cache

LISTED_NAMES = 12

_ANONYMOUS = re.compile(r"(\(anonymous namespace\)|<unnamed>|_GLOBAL__N_\w*)::")
_CAST = re.compile(r"\((?:unsigned |signed |long )*(?:char|short|int|long)\)(?=-?\d)")
_INTEGER_SUFFIX = re.compile(r"\b(\d+)(?:u|u?ll?)\b")
_WHOLE_NAME = re.compile(r"((?:[^(]|\(\w[\w ]*\)(?=-?\d))*+)\(")
_RETURN_TYPE = re.compile(r"^(?:__global__ )?(?:void |std::enable_if<.*?>::type )")


@lru_cache(maxsize=4096)
def source_name(name: str) -> str:
    """`ns::k<float, 4>` from a mangled name or a signature. Any other text comes back as it is."""
    text = demangled(name).replace("\xa0", " ")
    text = _ANONYMOUS.sub("", _RETURN_TYPE.sub("", _without_parameters(text)))
    if "<" in text:
        text = _INTEGER_SUFFIX.sub(r"\1", _CAST.sub("", text))
        text = re.sub(r"(?<=>) (?=>)", "", text).replace("(bool)1", "true").replace("(bool)0", "false")
    return text or name


def is_called(name: str, wanted: str) -> bool:
    """Whether `wanted` names this kernel. It may leave out the namespaces or the template arguments."""
    name, wanted = (re.sub(r"\s", "", source_name(text)).removeprefix("::") for text in (name, wanted))
    if "<" not in wanted:
        name = name.partition("<")[0]
    return name == wanted or name.endswith("::" + wanted)


def bare_name(name: str) -> str:
    """`k` from `ns::k<float, 4>`."""
    return name.partition("<")[0].rpartition("::")[2]


def listed(names: list[str]) -> str:
    more = len(names) - LISTED_NAMES
    return ", ".join(names[:LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")


def _without_parameters(signature: str) -> str:
    if signature.endswith("…"):  # as `nsys stats` cuts a long one
        whole = _WHOLE_NAME.match(signature)
        return whole[1] if whole and whole[1].count("<") == whole[1].count(">") else signature
    if not signature.endswith(")"):
        return signature
    depth = 0
    for bracket in reversed(list(re.finditer(r"[()]", signature))):
        depth += 1 if bracket[0] == ")" else -1
        if depth == 0:
            name = signature[: bracket.start()]
            return name if re.fullmatch(r"(?s)[A-Za-z_(<].*[\w>]|[A-Za-z_]", name) else signature
    return signature


def demangled(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    runtime = _cxx_runtime()
    address = runtime.__cxa_demangle(name.encode(), None, None, None)
    if not address:
        return name
    text = ctypes.string_at(address).decode()
    runtime.free(ctypes.c_void_p(address))
    return text


@cache
def _cxx_runtime() -> ctypes.CDLL:
    """The system's C++ library, which NumPy needs too."""
    runtime = ctypes.CDLL("libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    return runtime


def is_from_cccl(kernel: str) -> bool:
    """Whether Thrust, CUB or libcu++ launches it on the program's behalf."""
    return kernel.startswith(("cub::", "thrust::", "cuda::"))
