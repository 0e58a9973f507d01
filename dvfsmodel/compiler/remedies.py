"""What to pass where a file does not compile or has no kernel. Each example has been tried."""

import re
from dataclasses import replace

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.cuda.diagnostics import CompileError
from dvfsmodel.compiler.cuda.module import compile_file
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import listed

_NEWER_CARDS = ("a100", "h100", "b200")
_EXAMPLE_NUMBER = "16"  # fits a block's side, a tile and an unroll factor
_LACKING = re.compile(
    r'identifier "(\w+)" is undefined|has no member "(\w+)"|overloaded function "([\w:]+)"|incomplete type'
)


def remedies(error: CompileError, request: LaunchRequest, gpu: Gpu) -> list[str]:
    macros = {name: line for name, line in error.undefined.items() if not re.search(rf"\b{name} *\(", line)}
    if macros.keys() == error.undefined.keys() and macros:
        defines = tuple(f"{name}={_example_value(name, line)}" for name, line in macros.items())
        if _compiles(replace(request, defines=request.defines + defines), gpu):
            flags = " ".join(f"-D {define}" for define in defines)
            return [
                f"Mend the source or, if a build or a tuner defines such names, give them, as in {flags}."
            ]
    if lacking := _LACKING.search(str(error)):
        for newer in map(get_gpu, _NEWER_CARDS):
            if newer.compute_capability > gpu.compute_capability and _compiles(request, newer):
                feature = next(filter(None, lacking.groups()), "a feature that it uses")
                return [f"The {gpu.name} lacks {feature}. Name a card that has it, as in --gpu {newer.name}."]
    if macros:
        return [
            f"Mend the source or, if a build or a tuner defines them, give {listed(list(macros))} with -D."
        ]
    return []


def instance_remedy(template: str, request: LaunchRequest, gpu: Gpu) -> str:
    """`template` is as in `k<typename T, int N = 8>`."""
    name, _, parameters = template.partition("<")
    instance = f"{name}<{', '.join(map(_example_argument, parameters[:-1].split(',')))}>"
    example = f", as in --kernel '{instance}'" * _compiles(replace(request, kernel=instance), gpu)
    return f"Name an instance, with its template arguments{example or ' after --kernel'}."


def _example_value(name: str, line: str) -> str:
    is_type = re.search(rf"(^\s*|[(,;{{] *|const |__shared__ ){name}( +\w|\*| +\*\w)", line)
    return "float" if is_type else _EXAMPLE_NUMBER


def _example_argument(parameter: str) -> str:
    declaration, _, default = parameter.partition("=")
    kinds = {"typename": "float", "class": "float", "bool": "true"}
    return default.strip() or next((kinds[word] for word in declaration.split() if word in kinds), "32")


def _compiles(request: LaunchRequest, gpu: Gpu) -> bool:
    try:
        return bool(compile_file(request, gpu).kernels)
    except DvfsError:
        return False
