"""Time `dvfsmodel predict` on source files, as whole processes, beside a bare `nvcc -ptx` of the same file.

Run: python benchmarks/source_speed.py
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dvfsmodel.compiler.cuda.toolchain import find_nvcc

EXAMPLES = Path(__file__).parent.parent / "examples"
REPEATS = 3
AGAIN_TARGET_S = 1
# The file, its launch, and the target in seconds for the first answer.
CASES = [
    ("saxpy.cu", [], 3),
    ("logistic.cu", [], 3),
    ("heat.cu", [], 3),
    ("matmul.cu", ["--arg", "n=4096"], 6),
    ("saxpy.cu", ["--arg", "n=2000000000"], 3),
    ("../benchmarks/programs/page_rank.cu", [], 6),
    ("../benchmarks/ten_thousand_launches.cu", [], 10),
]


def seconds(command: list, folder: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | {"DVFSMODEL_CACHE": folder}, capture_output=True, check=True
    )
    return time.perf_counter() - started


def main() -> None:
    print(f"{'file and launch':32}{'nvcc -ptx':>10}{'first':>8}{'target':>8}{'again':>8}{'target':>8}")
    nvcc = find_nvcc()
    for name, launch, first_target_s in CASES:
        predict = [
            sys.executable,
            "-m",
            "dvfsmodel",
            "predict",
            EXAMPLES / name,
            "--static",
            "--gpu",
            "v100",
            *launch,
        ]
        runs = []
        for _ in range(REPEATS):
            with tempfile.TemporaryDirectory() as folder:
                compile_s = seconds([nvcc, "-ptx", EXAMPLES / name], folder) if nvcc else float("nan")
                first_s, again_s = (seconds([*predict, "--core", clock], folder) for clock in ("1200", "900"))
                runs.append((compile_s, first_s, again_s))
        compile_s, first_s, again_s = map(statistics.median, zip(*runs, strict=True))
        label = " ".join([Path(name).name, *launch])
        print(f"{label:32}{compile_s:10.2f}{first_s:8.2f}{first_target_s:8}{again_s:8.2f}{AGAIN_TARGET_S:8}")
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"Median seconds of {REPEATS} runs. Largest process: {peak_mb:.0f} MB (target 1000).")


if __name__ == "__main__":
    main()
