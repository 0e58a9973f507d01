"""Time and memory of `dvfsmodel recommend` on large traces, beside json.load of the same file.

    python benchmarks/trace_speed.py [--gigabytes 1]

Target: a 1 GB trace takes at most 30 s and 2 GB. The traces repeat a recorded decode step.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "trace.json"
MOST_S, MOST_GB = 30, 2


def write_trace(path, size_bytes, with_operators, grows):
    """With `grows`, each step's attention has other shapes, as when the context lengthens."""
    trace = json.loads(EXAMPLE.read_text())
    events = [e for e in trace.pop("traceEvents") if with_operators or e["cat"] != "cpu_op"]
    step_us, steps = max(e["ts"] + e["dur"] for e in events) + 100, 0
    with path.open("w") as text:
        text.write(json.dumps(trace)[:-1] + ', "traceEvents": [\n{"ph": "M"}')
        while text.tell() < size_bytes:
            moved = [
                e | {"ts": round(e["ts"] + steps * step_us, 3), "args": _renumbered(e["args"], steps)}
                for e in events
            ]
            step = json.dumps(moved)[1:-1]
            text.write(",\n" + (step.replace(", 1025,", f", {1025 + steps},") if grows else step))
            steps += 1
        text.write("]}")
    return steps * sum(e["cat"] == "kernel" for e in events)


def _renumbered(args, step):
    return args | {key: args[key] + step * 10**6 for key in ("correlation", "External id") if key in args}


def cost(*command):
    began_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(process.stderr.read().decode())
    cpu_s, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
    return f"{time.perf_counter() - began_s:.1f} s ({cpu_s:.1f} s of CPU), {gigabytes:.2f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument(
        "--no-baseline", action="store_true", help="json.load takes several times the file's size"
    )
    options = parser.parse_args()
    print(f"Target for 1 GB: {MOST_S} s, {MOST_GB} GB")
    print("The example:", cost("-m", "dvfsmodel", "recommend", EXAMPLE, "--max-slowdown", "5%"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        for title, *how in ("kernels and calls", False, False), ("with shapes that grow", True, True):
            launches = write_trace(path, options.gigabytes * 1e9, *how)
            print(f"{title}, {launches:,} launches")
            print(
                "  recommend:", cost("-m", "dvfsmodel", "recommend", path, "--max-slowdown", "5%"), flush=True
            )
            if not options.no_baseline:
                print("  json.load:", cost("-c", f"import json; json.load(open({str(path)!r}))"), flush=True)


if __name__ == "__main__":
    main()
