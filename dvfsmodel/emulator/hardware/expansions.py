"""The machine instructions that one PTX instruction becomes, taken by itself.

Sequences for division and roots are the fast paths of what ptxas 13 emits for sm_90.
"""

from collections import Counter
from collections.abc import Mapping

from dvfsmodel.emulator.execution.tiles import fragment_pieces
from dvfsmodel.emulator.operations.matrices import is_quad_product, product_types, shape
from dvfsmodel.ptx.formats import FLOATS, size
from dvfsmodel.ptx.syntax import Instruction, Register, Symbol

# Instructions by pipe, and beside them what they do: flops by thread, tensor work by warp.
Mix = Mapping[str, float]
PIPES = (
    *(
        "fp32",
        "fp64",
        "fp16",
        "integer",
        "multiply",
        "float_logic",
        "special",
        "conversion",
        "tensor",
        "tensor_step",
    ),
    *("control", "memory", "shuffle", "barrier", "constant", "other"),
)

_FLOAT_SEQUENCES: dict[tuple[str, str], Mix] = {
    ("div", "f32"): {"special": 1, "fp32": 5, "fp32_flops": 10, "float_logic": 1, "control": 1, "other": 2},
    ("rcp", "f32"): {"special": 1, "fp32": 3, "fp32_flops": 5, "integer": 3, "control": 1, "other": 2},
    ("sqrt", "f32"): {"special": 1, "fp32": 4, "fp32_flops": 6, "integer": 2, "control": 1, "other": 2},
    ("div", "f64"): {"special": 1, "fp64": 8, "fp64_flops": 15, "fp32": 1, "fp32_flops": 2, "float_logic": 2}
    | {"control": 1, "other": 3},
    ("rcp", "f64"): {
        "special": 1,
        "fp64": 5,
        "fp64_flops": 10,
        "integer": 1,
        "float_logic": 1,
        "control": 1,
        "other": 2,
    },
    ("sqrt", "f64"): {"special": 1, "fp64": 8, "fp64_flops": 13, "integer": 3, "control": 1, "other": 5},
    ("rsqrt", "f64"): {"special": 1, "fp64": 5, "fp64_flops": 8, "integer": 2, "control": 1, "other": 4},
}
# What the call of a slow path adds to those, where the numerator or the root's operand is zero.
SLOW_PATHS: dict[tuple[str, str], Mix] = {
    ("div", "f32"): {"integer": 10, "multiply": 4, "float_logic": 9, "control": 8, "other": 2},
    ("sqrt", "f32"): {"integer": 1, "fp16": 1, "float_logic": 6, "control": 4},
    ("div", "f64"): {"special": 1, "fp64": 12, "integer": 22, "multiply": 19, "float_logic": 4, "control": 7}
    | {"other": 2},
    ("sqrt", "f64"): {"fp64": 2, "integer": 1, "multiply": 9, "float_logic": 4, "control": 4, "other": 2},
}
_DENORMAL_SCALING: Mix = {"float_logic": 1, "fp32": 2}  # predicated off for normal numbers
_SWAP_LOOP: Mix = {"memory": 2, "fp32": 1, "fp32_flops": 1, "integer": 1, "control": 1, "other": 1}
RECIPROCAL: Mix = {"special": 1, "conversion": 2, "multiply": 3, "integer": 3}  # of an integer divisor
_FIXED: dict[str, Mix] = {
    **{name: {"control": 1} for name in ("bra", "ret", "exit", "trap", "nanosleep")},
    **{name: {"shuffle": 1} for name in ("shfl", "match", "redux", "movmatrix")},
    **{name: {"memory": 1} for name in ("ld", "ldu", "st", "atom", "red", "cp", "ldmatrix", "stmatrix")},
    **{name: {"memory": 1} for name in ("tex", "tld4", "suld", "sust", "prefetch", "mbarrier")},
    **{name: {"barrier": 1} for name in ("bar", "barrier")},
    **{name: {"conversion": 1} for name in ("popc", "brev", "bfind")},
    **{name: {"multiply": 1} for name in ("dp4a", "dp2a")},
    **{name: {"other": 3} for name in ("membar", "fence")},
    "clz": {"conversion": 1, "integer": 1},
    "brx": {"control": 1, "other": 2},
    "call": {"control": 1, "other": 3},
    "nounroll": {},
}
_TENSOR_SLOWDOWN = {"tf32": 2, "f64": 16, "s8": 0.5, "u8": 0.5, "e4m3": 0.5, "e5m2": 0.5}  # against FP16
_WARPGROUP_SPEEDUP = 1.5  # on Hopper, a tensor cycle is taken to be one of `mma`, which is that much slower
_HMMA_FLOPS = 2 * 16 * 8 * 16
_QUAD_FLOPS = 4 * 2 * 8 * 8 * 4


def added(*mixes: Mix) -> Mix:
    total: Counter[str] = Counter()
    for mix in mixes:
        total.update(mix)
    return total


def scaled(mix: Mix, factor: float) -> Mix:
    return {name: count * factor for name, count in mix.items()}


def issued(mix: Mix) -> float:
    return sum(count for name, count in mix.items() if name in PIPES)


def is_swap_loop(instruction: Instruction) -> bool:
    """Shared memory has no floating-point atomics, so ptxas loads, adds and swaps until it succeeds."""
    return (
        instruction.opcode in ("atom", "red") and instruction.space == "shared" and instruction.type in FLOATS
    )


def expansion(instruction: Instruction) -> Mix:
    opcode = instruction.opcode
    if opcode in ("mma", "wmma", "wgmma"):
        return _tensor(instruction)
    if opcode in ("bar", "barrier") and instruction.has("warp"):
        return {"other": 1}
    if is_swap_loop(instruction):
        return _SWAP_LOOP
    if opcode in _FIXED:
        return _FIXED[opcode]
    if opcode in ("mov", "cvta"):
        return _move(instruction)
    if opcode == "cvt":
        return _conversion(instruction)
    return _floating(instruction) if instruction.type in FLOATS else _integer(instruction)


def in_steps(product: Instruction, mix: Mix) -> Mix:
    """Volta issues each m8n8k4 as four steps, or two with FP16 sums. They overlap, so add no latency."""
    steps = mix["tensor_flops"] / _QUAD_FLOPS * (2 if product_types(product)[:1] == ("f16",) else 4)
    return {**mix, "tensor_step": steps - mix["tensor"]}


def _move(instruction: Instruction) -> Mix:
    source = instruction.operands[-1] if instruction.operands else 0
    if instruction.opcode == "cvta":
        return {"other": 2} if instruction.space in ("shared", "local") and not instruction.has("to") else {}
    if isinstance(source, list):
        return {"integer": 1} if size(instruction.type) <= 4 else {}
    return {} if isinstance(source, Register) else {"other": 1 if isinstance(source, Symbol) else 0.5}


def _conversion(instruction: Instruction) -> Mix:
    target, source = instruction.types[0] if instruction.types else "", instruction.type
    if target not in FLOATS and source not in FLOATS:
        widens_by_sign = source[0] == "s" and bool(target) and size(target) > size(source)
        return {"integer": 1} if widens_by_sign else {}
    if source == "f16" and target == "f32":
        return {"fp16": 1}
    if target == source == "f32" and instruction.has("sat"):
        return {"fp32": 1, "fp32_flops": 1}
    if "bf16" in source or target.endswith("16x2"):  # a shift, or a packing
        return {"integer": 1}
    return {"conversion": 1}


def _floating(instruction: Instruction) -> Mix:
    opcode, kind = instruction.opcode, instruction.type
    pipe = {"f32": "fp32", "f64": "fp64"}.get(kind, "fp16")
    if opcode in ("add", "sub", "mul", "fma", "mad"):
        flops = (2 if opcode in ("fma", "mad") else 1) * (2 if kind.endswith("x2") else 1)
        return {pipe: 1, f"{pipe}_flops": flops}
    if opcode in ("neg", "abs"):  # modifiers of the instruction that uses them
        return {}
    exact = not instruction.has("approx", "full") or (kind == "f64" and not instruction.has("ftz"))
    if exact and (opcode, kind) in _FLOAT_SEQUENCES:
        return _FLOAT_SEQUENCES[opcode, kind]
    if opcode in ("div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "tanh", "sin", "cos"):
        multiply = {"fp32": 1, "fp32_flops": 1} if opcode in ("div", "sin", "cos") else {}
        scales = kind == "f32" and not instruction.has("ftz") and opcode not in ("tanh", "sin", "cos")
        return added({"special": 1 + kind.endswith("x2")}, multiply, _DENORMAL_SCALING if scales else {})
    if kind == "f64":
        return {"float_logic": 2} if opcode == "selp" else {"fp64": 1, "float_logic": 3 * (opcode != "setp")}
    return {"float_logic": 1}


def _integer(instruction: Instruction) -> Mix:
    opcode, words = instruction.opcode, 2 if size(instruction.type) == 8 else 1
    constant = bool(instruction.operands) and isinstance(instruction.operands[-1], int)
    if opcode in ("div", "rem"):
        if constant:
            return {"multiply": words**2 + (opcode == "rem"), "integer": 2 * words}
        signs = 5 if instruction.type[0] == "s" else 0
        if words == 2:
            return {"special": 1, "conversion": 2, "multiply": 30, "integer": 36 + 2 * signs, "control": 2}
        return {"multiply": 2, "integer": (7 if opcode == "div" else 5) + signs}
    if opcode in ("mul", "mad", "madc", "mul24", "mad24"):
        return {"multiply": 1 if words == 1 else 8 if instruction.has("hi") else 2.5 if constant else 4}
    if opcode in ("and", "or", "xor") and constant:  # one half of a mask is usually trivial
        return {"integer": 1}
    return {"integer": 2 * words if opcode in ("min", "max", "bfi") and words == 2 else words}


def _tensor(instruction: Instruction) -> Mix:
    try:
        if instruction.opcode == "wmma" and not instruction.has("mma"):
            pieces = len(fragment_pieces(instruction)[0])
            by_tile = (
                instruction.space == "shared" and instruction.has("a", "b") and size(instruction.type) <= 2
            )
            return {
                "memory": max(pieces / 4, 1) if by_tile else pieces,
                "integer": 1 if by_tile else pieces / 2,
            }
        m, n, k = shape(instruction)
    except (ValueError, NotImplementedError):
        return {"other": 1}
    flops = 2 * m * n * k / (4 if instruction.opcode == "wgmma" else 1)  # four warps share one of those
    flops *= 4 if is_quad_product(instruction) else 1
    work = flops * _TENSOR_SLOWDOWN.get("".join(product_types(instruction)[1:2]), 1)
    work /= _WARPGROUP_SPEEDUP if instruction.opcode == "wgmma" else 1
    count = max(work / _HMMA_FLOPS, 1) if instruction.opcode == "wmma" else 1
    return {"tensor": count, "tensor_flops": flops, "tensor_work": work}
