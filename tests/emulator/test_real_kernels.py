import hashlib
import json
from itertools import groupby
from pathlib import Path

import pytest

from dvfsmodel.compiler.manifest import read_manifest
from dvfsmodel.emulator.source import profile_source
from dvfsmodel.readers.read import read_profiles
from tests.emulator.harness import H100

ROOT = Path(__file__).parents[2]
KERNELS = ROOT / "benchmarks" / "kernels"


def test_the_frozen_half_follows_its_rule():
    kernels = json.loads((KERNELS / "manifest.json").read_text())["kernels"]
    frozen = set()
    for file, of_file in groupby(kernels, lambda kernel: kernel["file"]):
        names = [kernel["name"] for kernel in of_file if file != "stalls.cu"]
        frozen.update(sorted(names, key=lambda name: hashlib.sha256(name.encode()).hexdigest())[1::2])
    assert frozen == set((ROOT / "data" / "frozen.txt").read_text().split())


def test_the_stored_counts_are_what_the_interpreter_gives():
    stored = {each.kernel: each for each in read_profiles([ROOT / "data" / "h100" / "real-emulated.csv"])}
    for request in read_manifest(KERNELS):
        if request.path.name == "stalls.cu":
            [counted] = profile_source(request, H100)
            for name in "warp_instructions", "global_load_sectors", "dram_bytes":
                expected = getattr(stored[counted.kernel], name)  # another compiler makes slightly other code
                assert getattr(counted, name) == pytest.approx(expected, 0.2), counted.kernel
