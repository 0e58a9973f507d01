"""The interpreter's counts against Nsight Compute's: the table of docs/interpreter.md. It needs no GPU."""

from pathlib import Path

import pandas as pd

from dvfsmodel.evaluation.absolute import score_counts
from dvfsmodel.readers.read import read_profiles

DATA = Path(__file__).parents[1] / "data"


def errors(warm: str, cold: str | None = None) -> pd.DataFrame:
    """In percent, by kernel."""
    interpreted = read_profiles([DATA / "h100" / f"{warm}-emulated.csv"])

    def against(name: str) -> pd.DataFrame:
        return score_counts(read_profiles([DATA / "h100" / f"{name}.csv"]) + interpreted).set_index("kernel")

    of_warm = against(warm).rename(columns={"dram_bytes": "warm_dram_bytes"})
    return of_warm.assign(dram_bytes=against(cold)["dram_bytes"]) if cold else of_warm


def main() -> None:
    real = errors("real", "cold/real")
    is_frozen = real.index.isin((DATA / "frozen.txt").read_text().split())
    sets = {
        "held-out": errors("held-out/real", "cold/held-out"),
        "frozen": real[is_frozen],
        "unstudied": errors("unstudied"),
        "open": real[~is_frozen],
        "applied": errors("applied"),
    }
    print(
        pd.concat({name: each.quantile([0.5, 0.9]).T for name, each in sets.items()}, axis=1)
        .round(1)
        .to_string()
    )


if __name__ == "__main__":
    main()
