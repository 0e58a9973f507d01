"""PTX text to a Module. Only the functions that the kernel can reach are read in full."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from dvfsmodel.errors import DvfsError
from dvfsmodel.ptx.formats import DTYPES, size
from dvfsmodel.ptx.operands import parse_operands
from dvfsmodel.ptx.syntax import (
    SPACES,
    Address,
    Function,
    Instruction,
    Module,
    Operand,
    Register,
    Symbol,
    Variable,
    symbols,
)

_NOISE = re.compile(
    r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)|\.(?:version|target|address_size|file|loc)\b[^\n]*', re.DOTALL
)
_FUNCTION = re.compile(
    r"\.(entry|func)\s*(?:\.attribute\s*\([^()]*\([^()]*\)\s*\)\s*)?(?:\(([^()]*)\)\s*)?([\w$%]+)\s*(?:\(([^()]*)\))?"
)
_BLOCK_BOUND = re.compile(r"\.(maxntid|reqntid|reqnctapercluster)\s+(\d+(?:\s*,\s*\d+)*)")
_STATEMENT = re.compile(r"\s*(?:([{}])|([\w$%]+)\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(@\s*!?\s*[\w$%]+\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)
_QUALIFIER = re.compile(r"\s*\.(?:align\s+(\d+)|attribute\s*\([^()]*\)|(\w+))")
_DECLARATOR = re.compile(r"\s*([\w$%]+)\s*(<\d+>)?((?:\s*\[\s*\d*\s*\])*)\s*")
_LARGEST_VARIABLE_BYTES = 1 << 38
_DEEPEST_SCOPE = 200
_MOST_STATEMENTS = 200_000
_CARRY = Register("carry flag", "pred")  # implicit in the text


@dataclass
class _Scope:
    suffix: str
    outer: "_Scope | None"
    names: dict[str, Register | Symbol] = field(default_factory=dict)
    numbered: dict[str, str] = field(default_factory=dict)  # %r<9>: the type by the prefix

    def resolve(self, name: str) -> Register | Symbol:
        if name in self.names:
            return self.names[name]
        if (prefix := name.rstrip("0123456789")) in self.numbered:
            return Register(name + self.suffix, self.numbered[prefix])
        return self.outer.resolve(name) if self.outer else Symbol(name)


@lru_cache(maxsize=8)  # a launch is first completed, then interpreted
def parse(ptx: str, entry: str) -> Module:
    """The kernel of this mangled name, with what it can reach."""
    bodies, declared = _outline(ptx)
    if entry not in bodies:
        raise DvfsError(f"The PTX defines no kernel {entry}. Check that the file is complete.")

    functions: dict[str, Function] = {}
    variables: dict[str, Variable] = {}
    wanted = [entry]
    while wanted:
        name = wanted.pop()
        if name in bodies and name not in functions:
            functions[name] = function = _function(*bodies[name])
            wanted += symbols([instruction.operands for instruction in function.instructions])
        elif name in declared and name not in variables:
            variables[name] = declared[name]
            wanted += symbols(list(declared[name].initial))
    return Module(functions[entry], functions, [v for v in declared.values() if v.name in variables])


def declared_variables(ptx: str) -> dict[str, Variable]:
    """All of the module's, whichever kernel reaches them."""
    return _outline(ptx)[1]


@lru_cache(maxsize=1)
def _outline(ptx: str) -> tuple[dict[str, tuple[re.Match[str], str, int]], dict[str, Variable]]:
    """Each function's header, text and first line, and the module's variables."""
    bodies = {}
    declared: dict[str, Variable] = {}
    for head, body, line in _top_level(_NOISE.sub(lambda noise: _blank(noise[0]), ptx)):
        with _reading(head, line):
            if header := _FUNCTION.search(head):
                if body is not None:
                    bodies[header[3]] = header, body, line
            elif body is None and head.strip() and not re.match(r"\s*\.(pragma|alias)\b", head):
                declared |= {variable.name: variable for variable in _variables(head)}
    return bodies, declared


def _blank(noise: str) -> str:
    return "nounroll" if noise == '"nounroll"' else " " + "\n" * noise.count("\n")


@contextmanager
def _reading(statement: str, line: int) -> Iterator[None]:
    try:
        yield
    except DvfsError:
        raise
    except ValueError as error:
        shown = " ".join(statement.split())[:80]
        raise DvfsError(
            f"Line {line} of the PTX cannot be read ({error}): `{shown}`. Check it with ptxas."
        ) from error


def _top_level(text: str) -> Iterator[tuple[str, str | None, int]]:
    """Each declaration, or each header with its body, and the line where that ends or the body starts."""
    start = opened = depth = counted = 0
    line = 1
    for mark in re.finditer(r"[{};]", text):
        if depth == 0:
            opened = mark.start()
            line += text.count("\n", counted, opened)
            counted = opened
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth < 0:
            break
        if depth == 0 and mark[0] == ";" and not re.search(r"\.pragma\s*\w*\s*$", text[start:opened][-40:]):
            yield text[start:opened], None, line
            start = mark.end()
        elif depth == 0 and mark[0] == "}" and "=" not in text[start:opened]:
            yield text[start:opened], text[opened + 1 : mark.start()], line
            start = mark.end()
    if depth:
        raise DvfsError(
            f"The braces at line {line} of the PTX do not match. Check that the file is complete."
        )


def _variables(declaration: str) -> Iterator[Variable]:
    """What one declaration declares. Numbered registers keep their `<count>` in the name."""
    text, _, initialiser = declaration.partition("=")
    words, alignment, position = [], 0, 0
    while qualifier := _QUALIFIER.match(text, position):
        words.append(qualifier[2])
        alignment = int(qualifier[1] or alignment)
        position = qualifier.end()
    opaque = "u64" if {"texref", "samplerref", "surfref", "b128"} & set(words) else None
    type_name = next((word for word in words if word in DTYPES), opaque)
    space = next((word for word in words if word in (*SPACES, "reg")), None)
    if type_name is None or space is None:
        raise ValueError("a declaration needs a state space and a type")
    element_bytes = size(type_name) * (4 if "v4" in words else 2 if "v2" in words else 1)
    initial = tuple(_flattened(parse_operands(initialiser, Symbol)))
    for declarator in text[position:].split(","):
        if not (named := _DECLARATOR.fullmatch(declarator)):
            raise ValueError("a declaration needs a name")
        count = math.prod(int(extent or len(initial)) for extent in re.findall(r"\[\s*(\d*)", named[3]))
        if max(count * element_bytes, alignment) > _LARGEST_VARIABLE_BYTES:
            raise ValueError("the variable is larger than any GPU's memory")
        name = named[1] + (named[2] or "")
        yield Variable(name, space, type_name, count * element_bytes, alignment or element_bytes, initial)


def _flattened(operands: list[Operand]) -> Iterator[Operand]:
    for operand in operands:
        yield from _flattened(operand) if isinstance(operand, list) else [operand]


def _declare(declaration: str, scope: _Scope, in_memory: bool) -> list[Variable]:
    """Enter names in a scope. Parameters are registers of bytes, unless they are a kernel's."""
    declared = []
    for variable in _variables(declaration):
        prefix, numbered, _ = variable.name.partition("<")
        unique = variable.name + scope.suffix
        if numbered:
            scope.numbered[prefix] = variable.type
        elif variable.space == "reg":
            scope.names[prefix] = Register(unique, variable.type)
        elif variable.space == "param" and not in_memory:
            scope.names[prefix] = Register(unique, "param")
        else:
            scope.names[prefix] = Symbol(unique)
        declared.append(replace(variable, name=unique))
    return declared


def _function(header: re.Match[str], body: str, line: int) -> Function:
    kind, results, name, parameters = header.groups("")
    if body.count(";") > _MOST_STATEMENTS:
        raise DvfsError(
            f"{name} has over {_MOST_STATEMENTS:,} PTX statements. Unroll less, or run it on a GPU."
        )
    scopes = [_Scope(f"@{name}", None)]

    def signature(text: str) -> list[Variable]:
        parts = filter(str.strip, text.split(","))
        return [variable for part in parts for variable in _declare(part, scopes[0], kind == "entry")]

    with _reading(header[0], line):
        function = Function(name, signature(parameters), signature(results))
        for directive, sizes in _BLOCK_BOUND.findall(header.string, header.end()):
            function.block_bounds[directive] = tuple(map(int, sizes.split(",")))
    statements: list[tuple[str, _Scope, int, str]] = []
    position, label, count = 0, "", 0
    while found := _STATEMENT.match(body, position):
        brace, new_label, statement = found.groups("")
        line += body.count("\n", position, found.end())
        position, scope = found.end(), scopes[-1]
        with _reading(found[0], line):
            if brace == "{":
                scopes.append(_Scope(f"{scopes[0].suffix}.{position}", scope))
            elif brace:
                scopes.pop()
            elif new_label:
                label = new_label + scope.suffix
                scope.names[new_label] = Symbol(label)
                function.labels[label] = count
            elif statement.startswith(".branchtargets"):
                statements.append((statement, scope, line, label))
            elif re.match(r"\.pragma\s+nounroll", statement):
                statements.append(("nounroll", scope, line, label))
                count += 1
            elif statement.startswith("."):
                if not re.match(r"\.(pragma|callprototype|calltargets)\b", statement):
                    declared = _declare(statement, scope, in_memory=False)
                    function.variables += [v for v in declared if v.space not in ("reg", "param")]
            elif statement:
                statements.append((statement, scope, line, label))
                count += 1
            if not 0 < len(scopes) <= _DEEPEST_SCOPE:
                raise ValueError("its braces do not match")
    with _reading(body[position:], line):
        if body[position:].strip():
            raise ValueError("a semicolon is missing")

    for statement, scope, line, label in statements:  # only now are the labels ahead known
        with _reading(statement, line):
            if (targets := statement.removeprefix(".branchtargets")) != statement:
                function.jump_tables[label] = symbols(parse_operands(targets, scope.resolve))
            else:
                function.instructions.append(_instruction(statement, scope, line))
    return function


def _instruction(statement: str, scope: _Scope, line: int) -> Instruction:
    if not (parts := _INSTRUCTION.fullmatch(statement)):
        raise ValueError("it is not an instruction")
    guard = parse_operands(parts[1][1:], scope.resolve)[0] if parts[1] else None
    if not isinstance(guard, Register | None):
        raise ValueError("its guard is not a register")
    opcode, *modifiers = parts[2].split(".")
    operands = parse_operands(parts[3], scope.resolve)
    if opcode == "call":  # always (results), function, (arguments)
        operands = operands if operands and isinstance(operands[0], list) else [[], *operands]
        operands = [*operands, []][:3] if len(operands) < 3 or isinstance(operands[2], list) else operands
        if len(operands) != 3 or isinstance(operands[1], list | Address):
            raise ValueError("a call needs a function")
    if opcode in ("addc", "subc", "madc"):
        operands.append(_CARRY)
    if "cc" in modifiers and operands:
        operands[0] = [operands[0], _CARRY]
    return Instruction(opcode, tuple(modifiers), operands, guard, line)
