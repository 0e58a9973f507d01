"""`dvfsmodel predict -- PROGRAM` beside the program on its own, and a live `predict` of a source file.

Targets: 1.3 times the program's own run plus 5 s, and 4 s for the source file. The phases of the PyTorch
program also print their own times, which show what tracing costs each launch. Needs a GPU, PyTorch, Triton
and CuPy.

    python benchmarks/program_profiling.py
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from dvfsmodel.cli.output import Format, print_records

HERE = Path(__file__).parent
PREDICT = [sys.executable, "-m", "dvfsmodel", "predict", "--format", "json"]
PROGRAMS = {
    **{phase: ["pytorch_program.py", phase] for phase in ("prefill", "train", "decode", "graph", "children")},
    "triton": ["triton_program.py"],
    "cupy": ["cupy_program.py"],
}


def timed(command):
    started_s = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - started_s, output


def score(name):
    script, *arguments = PROGRAMS[name]
    program = [sys.executable, str(HERE / "programs" / script), *arguments]
    timed(program)  # fills the program's own compiler caches
    alone_s, printed = timed(program)
    print(printed, end="", file=sys.stderr)
    ours_s, output = timed([*PREDICT, "--", *program])
    launches = sum(kernel["launches"] for kernel in json.loads(output))
    target_s = 1.3 * alone_s + 5
    return {"input": name, "launches": launches, "alone_s": alone_s, "ours_s": ours_s, "target_s": target_s}


def score_source(name):
    ours_s, _ = timed([*PREDICT, str(HERE.parent / "examples" / name)])
    return {"input": name, "launches": None, "alone_s": None, "ours_s": ours_s, "target_s": 4}


if __name__ == "__main__":
    print_records([*map(score, PROGRAMS), *map(score_source, ("saxpy.cu", "matmul.cu"))], Format.table)
