"""Write manifest.json from the table in launches.txt, here and in unstudied/, and the graphs that they name.

A line of the table is a kernel, a layout of threads, the largest size, and settings. Each kernel gets four
launches, with sizes spread from a small one to that. Where a setting has choices, the launches take turns.
"""

import json
import math
import zlib
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
LAUNCHES = 4
BLOCKS = {
    "plane": "16x16|32x8|32x32|128x1|8x8|32x4|16x16",
    "volume": "8x8x8|32x4x2|32x8x1|16x4x4|128x1x1",
    "warp": "128|256",
}
GRAPH_NODES = 1 << 12, 1 << 15, 1 << 18, 1 << 20
GRAPH_KINDS = "random", "mesh", "social"


def graph(kind, nodes):
    """Rows of 8 edges on average. A mesh has near neighbours, and a social graph has hubs."""
    random = np.random.default_rng(nodes)
    degrees = random.integers(*((6, 11) if kind == "mesh" else (1, 16)), nodes)
    if kind == "social":
        degrees = np.minimum(4 + 4 * random.pareto(2, nodes), 300).astype(int)
    rows = np.repeat(np.arange(nodes), degrees)
    if kind == "mesh":
        targets = (rows + random.integers(-200, 201, len(rows))) % nodes
    else:
        targets = nodes * random.random(len(rows)) ** (3 if kind == "social" else 1)
    return {"starts": np.r_[0, np.cumsum(degrees)], "targets": targets}


def rounded(size, random):
    """As people choose sizes: a power of two, three times one, or a round decimal."""
    base, steps = [(2, [1, 2]), (2, [1, 1.5, 2]), (10, [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])][
        random.integers(3)
    ]
    unit = base ** math.floor(math.log(size, base))
    return int(min((unit * step for step in steps), key=lambda each: abs(math.log(each / size))))


def extents(layout, size, random):
    if layout in ("plane", "square", "tiles"):
        side = rounded(size**0.5, random)
        return {"width": side, "height": side if layout == "square" else max(8, rounded(size / side, random))}
    if layout in ("volume", "columns"):
        depth = rounded(size ** (1 / 3), random) if layout == "volume" else 64
        side = rounded((size / depth) ** 0.5, random)
        return {"width": side, "height": side, "depth": depth}
    return {"n": rounded(size, random)}


def grid_of(layout, sizes, block, per_block, random):
    if layout in ("blocks", "tiles"):
        return [-(-size // (per_block or 1)) for size in sizes]
    if layout == "warp":
        sizes = [32 * sizes[0]]
    grid = [-(-size // (per_block or threads)) for size, threads in zip(sizes, block, strict=False)]
    return [min(grid[0], int(random.choice([132, 528, 1024, 2048, 4224])))] if layout == "loop" else grid


def launches(inputs, file, kernel, layout, largest, *words):
    name = kernel.partition("<")[0]
    random = np.random.default_rng(zlib.crc32(name.encode()))
    shapes = BLOCKS["plane" if layout in ("square", "columns") else layout if layout in BLOCKS else "warp"]
    settings = {"block": "256|128|512|256|1024|64" if layout in ("flat", "loop") else shapes}
    settings |= dict(word.split("=") for word in words)
    settings["instance"] = kernel.partition("<")[2].rstrip(">")
    turns = {key: random.permutation(text.split("|")) for key, text in settings.items()}
    for turn in range(LAUNCHES):
        chosen = {key: str(choices[turn % len(choices)]) for key, choices in turns.items()}
        block = [int(threads) for threads in chosen.pop("block").split("x")]
        instance, arrays = chosen.pop("instance"), chosen.pop("graph", None)
        shared_bytes = int(chosen.pop("shared_per_thread", 0)) * math.prod(block)
        span, per_block = float(chosen.pop("span", 600)), int(chosen.pop("per_block", 0))
        size = float(largest) / span ** ((LAUNCHES - 1 - turn + random.uniform(-0.3, 0.5)) / LAUNCHES)
        sizes = extents(layout, max(size, 1), random)
        args = {key: json.loads(value) for key, value in chosen.items()}
        if arrays:
            sizes = {"n": min(GRAPH_NODES[turn], int(float(largest)))}
            kind = GRAPH_KINDS[random.integers(len(GRAPH_KINDS))]
            args |= {each: f"@{inputs}/{kind}_{GRAPH_NODES[turn]}_{each}.npy" for each in arrays.split(",")}
        yield {
            "name": f"{name}/{turn}",
            "file": file,
            "kernel": f"{name}<{instance}>" if instance else name,
            "grid": grid_of(layout, list(sizes.values()), block, per_block, random),
            "block": block,
            "shared_bytes": shared_bytes,
            "args": args if layout in ("blocks", "tiles") else sizes | args,
        }


def entries(folder, inputs):
    for section in (folder / "launches.txt").read_text().split("\n\n")[1:]:
        file, *lines = section.splitlines()
        for line in lines:
            yield from launches(inputs, file, *line.split())


def main():
    (FOLDER / "inputs").mkdir(exist_ok=True)
    for kind in GRAPH_KINDS:
        for nodes in GRAPH_NODES:
            for name, values in graph(kind, nodes).items():
                np.save(FOLDER / "inputs" / f"{kind}_{nodes}_{name}.npy", values.astype(np.int32))
    for folder, inputs in (FOLDER, "inputs"), (FOLDER / "unstudied", "../inputs"):
        lines = map(json.dumps, entries(folder, inputs))
        (folder / "manifest.json").write_text('{"kernels": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
