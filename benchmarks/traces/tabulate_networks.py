"""Keep what scoring needs of the networks: python benchmarks/traces/tabulate_networks.py H100 [H200]

Each argument is a folder that record.py wrote.
"""

import gzip
import io
import json
import sys
import tarfile
from pathlib import Path

import pandas as pd
from recordings import notes, settled

RECORDED = Path(__file__).with_name("recorded")
_ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset")
_ARGUMENTS = {
    *("correlation", "External id", "grid", "block", "registers per thread", "shared memory"),
    *("Input Dims", "Input type", "Input Strides", "Concrete Inputs"),
}


def slimmed(path, steps, kept=1):
    """The last step, without the events and arguments that no reader needs, and with no name of the host."""
    trace = json.loads(gzip.decompress(path.read_bytes()))
    events = sorted((e for e in trace["traceEvents"] if e["ph"] == "X"), key=lambda e: e["ts"])
    on_gpu = [e for e in events if e["cat"] in _ON_GPU]
    on_gpu = on_gpu[-(len(on_gpu) // steps * kept) :]
    launches, operators = ({e["args"].get(key) for e in on_gpu} for key in ("correlation", "External id"))
    calls = [e for e in events if e["cat"] in ("cuda_runtime", "cuda_driver")]
    origin = min(e["ts"] for e in calls if e["args"]["correlation"] in launches)
    needed = ("Launch", "Mem", "Synchronize")
    calls = [e for e in calls if e["ts"] >= origin and any(word in e["name"] for word in needed)]
    others = [e for e in events if e["cat"] == "cpu_op" and e["args"]["External id"] in operators]
    others += [e for e in events if e["cat"] == "overhead" and e["ts"] >= origin]
    others += [e | {"name": "step"} for e in events if e["cat"] == "python_function"][:1]
    threads = {tid: number for number, tid in enumerate(dict.fromkeys(e["tid"] for e in events), 1)}
    slim = [
        {
            "ph": "X",
            "cat": e["cat"],
            "name": e["name"],
            "pid": int(e["cat"] not in _ON_GPU),
            "tid": threads[e["tid"]],
        }
        | {"ts": round(e["ts"] - origin, 1), "dur": round(e["dur"], 2 if e["cat"] in _ON_GPU else None)}
        | {"args": {key: value for key, value in e.get("args", {}).items() if key in _ARGUMENTS}}
        for e in (*others, *calls, *on_gpu)
    ]
    card = {
        key: trace["deviceProperties"][0][key]
        for key in ("id", "name", "computeMajor", "computeMinor", "numSms")
    }
    return json.dumps(
        {"schemaVersion": 1, "deviceProperties": [card], "traceEvents": slim}, separators=(",", ":")
    )


def kernels_ms(path, steps):
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    return sum(e["dur"] for e in events if e.get("cat") == "kernel") / 1e3 / steps


def main(h100, h200=None):
    table = settled(h100, "networks").drop(columns="drift").rename_axis("network")
    with tarfile.open(RECORDED / "h100-traces.tar.xz", "w:xz") as archive:
        for note in notes(h100, "networks"):
            if note.get("mode", "shallow") != "shallow":
                name = f"{note['name']}.{note['mode']}.json"
                text = slimmed(h100 / f"{name}.gz", note["steps"]).encode()
                entry = tarfile.TarInfo(name)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text))
    if h200:
        traced = (note for note in notes(h200, "networks") if note.get("mode") == "shapes")
        times_ms = {e["name"]: kernels_ms(h200 / f"{e['name']}.shapes.json.gz", e["steps"]) for e in traced}
        table["h200_gpu_time_ms"] = pd.Series(times_ms)
    table.to_csv(RECORDED / "networks.csv", float_format="%.5g")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
