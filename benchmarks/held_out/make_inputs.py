"""Write the arrays that manifest.json names into inputs/, beside this file."""

from pathlib import Path

import numpy as np


def graph(random, nodes, most_edges, reach):
    """Compressed rows with sorted neighbours, each within `reach` of its node."""
    degrees = random.permutation(np.resize(np.arange(1, most_edges + 1), nodes))
    rows = np.repeat(np.arange(nodes), degrees)
    columns = (rows + random.integers(-reach, reach + 1, len(rows))) % nodes
    starts = np.concatenate([[0], np.cumsum(degrees)])
    return starts.astype(np.int32), (np.sort(rows * nodes + columns) % nodes).astype(np.int32)


def inputs():
    random = np.random.default_rng(1)
    starts, neighbours = graph(random, 1 << 18, 16, 4096)
    slots = random.integers(1, 1 << 32, 1 << 22, dtype=np.uint32) * (random.random(1 << 22) < 0.6)
    return {
        "starts": starts,
        "neighbours": neighbours,
        "slots": slots,
        "keys": random.integers(1, 1 << 32, 1 << 22, dtype=np.uint32),
        "left": np.sort(random.random(1 << 22, dtype=np.float32)),
        "right": np.sort(random.random(1 << 22, dtype=np.float32)),
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name("inputs")
    folder.mkdir(exist_ok=True)
    for name, values in inputs().items():
        np.save(folder / f"{name}.npy", values)
