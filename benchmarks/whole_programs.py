"""Score `predict --whole-program` on the programs in benchmarks/programs against Nsight Compute.

Run: python benchmarks/whole_programs.py
On an H100 with nvcc and ncu, `python benchmarks/whole_programs.py --measure` writes measured.csv anew.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
MEASURED = PROGRAMS / "measured.csv"
TARGET_ERROR = 0.15
NCU = (
    "ncu --clock-control none --cache-control none --metrics gpu__time_duration.sum --csv --print-units base"
)


def measure() -> None:
    """One row for the launches of each kernel, grid and block."""
    sources = sorted(PROGRAMS.glob("*.cu"))
    with tempfile.TemporaryDirectory() as folder, MEASURED.open("w", newline="") as file:
        builds = [
            ["nvcc", "-O2", "-std=c++17", "-arch=sm_90a", each, "-o", Path(folder, each.stem)]
            for each in sources
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(subprocess.check_call, builds))
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["program", "kernel", "grid", "block", "launches", "total_ms"])
        for source in sources:
            output = subprocess.check_output(
                [*NCU.split(), Path(folder, source.stem)], text=True, env=os.environ | {"LC_ALL": "C"}
            )
            times_ms = defaultdict(list)
            for row in csv.DictReader(line for line in output.splitlines() if line.startswith('"')):
                name = row["Kernel Name"].partition("(")[0].partition("<")[0].removeprefix("void ")
                grid, block = (row[key].strip("()").replace(", ", "x") for key in ("Grid Size", "Block Size"))
                times_ms[name, grid, block].append(float(row["Metric Value"].replace(",", "")) / 1e6)
            table.writerows(
                [source.stem, *launch, len(times), f"{sum(times):.6f}"] for launch, times in times_ms.items()
            )
            file.flush()


def score() -> None:
    import dvfsmodel

    model = dvfsmodel.load("h100")
    with MEASURED.open() as file:
        rows = list(csv.DictReader(file))
    errors = []
    print("program          launches  counts   shapes  measured ms  predicted   error")
    for program in dict.fromkeys(row["program"] for row in rows):
        truth, found = Counter(), Counter()
        for row in (own := [row for row in rows if row["program"] == program]):
            truth[row["kernel"], row["grid"], row["block"]] = int(row["launches"])
        predicted_ms = 0
        for profile in dvfsmodel.profile(PROGRAMS / f"{program}.cu", gpu="h100", static=True):
            grid, block = ("x".join(map(str, shape)) for shape in (profile.grid, profile.block))
            found[profile.kernel.partition("<")[0], grid, block] += profile.launches
            predicted_ms += profile.launches * model.curve(profile).time_ms(1980, 2619)
        measured_ms = sum(float(row["total_ms"]) for row in own)
        errors.append(predicted_ms / measured_ms - 1)
        counts = "exact" if found.total() == truth.total() else "wrong"
        shapes = "exact" if found == truth else "sampled" if found.keys() < truth.keys() else "wrong"
        figures = f"{measured_ms:13.4f}{predicted_ms:11.4f}{errors[-1]:+8.1%}"
        print(f"{program:16}{truth.total():9}{counts:>8}{shapes:>9}{figures}")
    mean, median = statistics.mean(map(abs, errors)), statistics.median(map(abs, errors))
    print(f"Mean error {mean:.1%} (target {TARGET_ERROR:.0%}), median {median:.1%}.")


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["--measure"] else score()
