"""Scores in brief: a row for each method, and the few figures that a model's provenance records."""

import pandas as pd

INTERPRETER = "interpreter"
# Wang and Chu measured these six too, and left them out of their published means.
NOT_IN_THE_PAPER = {
    "binomialOptions",
    "eigenvalues",
    "stereoDisparity",
    "reduction",
    "matrixMulGlobal",
    "quasirandomGenerator",
}


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean over the kernels and its worst kernel; for the interpreter's counts, the median."""
    by_method = scores.groupby("method", sort=False)
    if (scores["method"] == INTERPRETER).all():
        return by_method.median(numeric_only=True).reset_index()
    summary = by_method.mean(numeric_only=True)
    summary.insert(0, "kernels", by_method.size())
    if "mape_percent" not in scores:
        return summary.reset_index()
    errors = [name for name in ("unseen_mape_percent", "mape_percent") if name in scores]
    if set(scores["kernel"]) > NOT_IN_THE_PAPER:
        published = scores[~scores["kernel"].isin(NOT_IN_THE_PAPER)].groupby("method")
        for place, name in enumerate(errors, start=1 + len(errors)):
            summary.insert(place, f"paper_kernels_{name}", published[name].mean())
    worst = scores.dropna(subset="mape_percent").sort_values("mape_percent").groupby("method").last()
    return summary.assign(
        worst_mape_percent=worst["mape_percent"], worst_kernel=worst["kernel"]
    ).reset_index()
