"""`dvfsmodel predict -- PROGRAM` beside `ncu --clock-control none --set full` on the same program.

Target: at most a third of its time. The full set takes seconds for each launch, so ncu is stopped after a
few, and its time for all of them is projected from its quickest. Needs a GPU, ncu, PyTorch, Triton and CuPy.

    python benchmarks/program_profiling.py [pytorch] [triton] [cupy]
"""

import json
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from dvfsmodel.cli.output import Format, print_records
from dvfsmodel.readers.ncu_report import find_ncu

PROGRAMS = Path(__file__).parent / "programs"
FULL_LAUNCHES = 5


def timed(command):
    started_s = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - started_s, output


def full_set_s(program):
    """Seconds until the first launch is profiled, and the fewest that a further one takes."""
    ncu = [find_ncu(), "--clock-control", "none", "--set", "full", "--launch-count", str(FULL_LAUNCHES)]
    started_s = time.perf_counter()
    with subprocess.Popen([*ncu, "--kill", "yes", *program], stdout=subprocess.PIPE, text=True) as process:
        done_s = [time.perf_counter() for line in process.stdout if line.startswith("==PROF== Profiling")]
    return done_s[0] - started_s, min(later - earlier for earlier, later in pairwise(done_s))


def score(name):
    program = [sys.executable, str(PROGRAMS / f"{name}_program.py")]
    alone_s, _ = timed(program)  # also fills the program's own compiler caches
    ours_s, output = timed([sys.executable, "-m", "dvfsmodel", "predict", "--format", "json", "--", *program])
    kernels = json.loads(output)
    launches = sum(kernel["launches"] for kernel in kernels)
    first_s, each_s = full_set_s(program)
    projected_s = first_s + (launches - 1) * each_s
    return {
        "program": name,
        "rows": len(kernels),
        "launches": launches,
        "alone_s": alone_s,
        "dvfsmodel_s": ours_s,
        "full_s_a_launch": each_s,
        "full_projected_s": projected_s,
        "ratio": ours_s / projected_s,
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or ("pytorch", "triton", "cupy"):
        print_records([score(name)], Format.table)
