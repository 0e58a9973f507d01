import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvfsmodel.emulator.emulate import emulate
from dvfsmodel.emulator.execution import machine
from dvfsmodel.errors import DvfsError
from dvfsmodel.ptx.parser import parse
from dvfsmodel.ptx.syntax import Address, Register, Symbol
from tests.emulator.harness import H100, cuda_launch, module


def last_instruction(body):
    return parse(module(body), "k").kernel.instructions[-2]


def test_operands():
    load = last_instruction("@!%p1 ld.global.v2.f32 {%r1, _}, [%base+-8]; // a comment; with {braces")
    assert (str(load), load.space, load.type) == ("ld.global.v2.f32", "global", "f32")
    assert load.guard == Register("%p1@k", "pred", negated=True)
    assert load.operands == [[Register("%r1@k", "b32"), Symbol("_")], Address(Register("%base@k", "b64"), -8)]


def test_numbers():
    numbers = last_instruction("any %r1, 0f3F800000, 0d4000000000000000, -0x10, 010, 7U, 1.5e2;").sources
    assert numbers == [1.0, 2.0, -16, 8, 7, 150.0]


def test_inner_scopes_have_their_own_names():
    kernel = parse(module("{ .reg .b32 t; L: mov.b32 t, 1; bra L; }\r\n" * 2), "k").kernel
    assert len(kernel.labels) == 2
    assert kernel.instructions[-3].writes != kernel.instructions[-5].writes


@pytest.mark.parametrize("body", ["add.s32 %r1, %r2 %r3;", "ld.u32 %r1, [%base;", ".reg x;", "@5 bra L;"])
def test_a_fault_is_placed(body):
    with pytest.raises(DvfsError, match="Line 12 of the PTX"):
        parse(module(body), "k")


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text(' \n{}[]();:,.@!|+-=<>"/*%0fx1regparmbu32'))
def test_any_text_is_parsed_or_refused(text):
    try:
        assert parse(module(text), "k").kernel.name == "k"
    except DvfsError as error:
        assert "PTX" in str(error)


def mangled(text, rng):
    tokens = re.findall(r"[\w%$]+|\s+|.", text)
    solid = [index for index, token in enumerate(tokens) if token.strip()]
    for _ in range(rng.randint(1, 3)):
        place, other = rng.choice(solid), tokens[rng.choice(solid)]
        alike = [tokens[index] for index in solid if tokens[index][:1].isalpha() == other[:1].isalpha()]
        tokens[place] = rng.choice(["", other, tokens[place] * 2, "9" * 30, "-1", *rng.sample(alike, 4)])
    return "".join(tokens)


@pytest.mark.parametrize(
    "kernel", ["histogram", "mma_tile", "wmma_tile", "recursion", "triangle", "staged_reverse"]
)
def test_mangled_ptx_gives_a_profile_or_a_message(kernel, monkeypatch, rounds=60):
    monkeypatch.setattr(machine, "MOST_EFFORT", 50_000)
    sizes = {"n": 8} if kernel == "triangle" else {}
    launch, rng, outcomes = cuda_launch(kernel, 2, 32, **sizes), random.Random(kernel), set()
    functions = re.findall(r"(?ms)^(?:\.\w+ )*\.(?:entry|func)[^;{]*\{.*?^\}$", launch.kernel.ptx)
    text = "\n".join(
        each
        for each in functions
        if launch.kernel.entry in each or ("fibonacci" in each[:99] and kernel == "recursion")
    )
    for _ in range(rounds):
        try:
            changed = replace(launch, kernel=replace(launch.kernel, ptx=mangled(text, rng)))
            outcomes.add(emulate(changed, H100).warp_instructions > 0)
        except DvfsError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
