import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dvfsmodel
from dvfsmodel.answers.predictions import Asked
from dvfsmodel.answers.subjects import Subject
from dvfsmodel.curves.choice import Goal
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.answers import prediction_figure, recommendation_figure
from dvfsmodel.plots.energy import plot_energy_map, plot_pareto
from dvfsmodel.plots.figures import save_figure, save_scores_plot
from dvfsmodel.plots.program import plot_shares
from dvfsmodel.plots.scores import plot_scores
from dvfsmodel.plots.time import plot_time
from dvfsmodel.profiles.profile import Profile

NAME = r"cost_$\nonsense{$<b>"
SIGNATURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}


def measured(gpu, kernel=NAME, time_ms=1.0):
    core, mem = {"v100": (1380.0, 877.0), "gtx980": (1100.0, 3600.0), "titanx": (1800.0, 4500.0)}[gpu]
    profile = Profile(
        kernel=kernel, gpu=gpu, core_mhz=core, mem_mhz=mem, time_ms=time_ms, dram_utilisation=0.6
    )
    return dvfsmodel.load(gpu).curve(profile), profile


def drawn(ax, label):
    [artist] = [each for each in (*ax.lines, *ax.collections) if each.get_label().startswith(label)]
    return np.asarray(artist.get_xydata() if artist in ax.lines else artist.get_offsets())


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_time_has_a_line_for_each_memory_clock_and_the_measured_point(ax):
    curve, profile = measured("gtx980")
    plot_time(curve, ax, measured=profile, asked=[(650, 3000)])
    for mem in (2100, 3000, 3900):
        core, time_ms = drawn(ax, f"memory {mem}").T
        assert time_ms == pytest.approx(curve.time_ms(core, mem))
        assert (core[0], core[-1]) == (650, 1500)
    assert drawn(ax, "measured").tolist() == [[1100, 1]]


def test_timings_of_another_card_are_not_drawn(ax):
    plot_time(measured("gtx980")[0], ax, measured=measured("v100")[1])
    assert "measured" not in ax.get_legend_handles_labels()[1]


def test_the_energy_map_holds_every_pair(ax):
    curve, _ = measured("gtx980")
    plot_energy_map(curve, ax, chosen=(900, 3100))
    change = ax.collections[0].get_array()
    assert change[2, 1] == pytest.approx(curve.energy_mj(900, 3100) / curve.energy_mj(1100, 3600) - 1)
    assert (change.shape, drawn(ax, "chosen").round().tolist()) == ((5, 5), [[900, 2]])


def test_with_one_memory_clock_the_chosen_pair_is_at_the_bottom_of_a_line(ax):
    plot_energy_map(measured("v100")[0], ax)
    line = ax.lines[0].get_xydata()
    assert drawn(ax, "chosen")[0] == pytest.approx(line[line[:, 1].argmin()])


def test_along_the_pareto_front_more_slowdown_saves_more(ax):
    plot_pareto(measured("v100")[0], ax, max_slowdown=0.05)
    front = drawn(ax, "clocks")
    assert len(front) > 10
    assert (np.diff(front, axis=0) >= 0).all()


def test_scores_put_the_worst_kernel_first_and_skip_methods_with_no_error(ax, tmp_path):
    rows = [("a", "gbdt", 1), (NAME, "gbdt", 3), ("a", "paper", 6), (NAME, "paper", 4), ("a", "energy", None)]
    scores = pd.DataFrame(rows, columns=["kernel", "method", "mape_percent"])
    plot_scores(scores, ax)
    assert [bar.get_width() for bar in ax.patches] == [3, 1, 4, 6]
    assert ax.get_legend_handles_labels()[1] == ["gbdt: mean 2.00%", "paper: mean 5.00%"]
    save_scores_plot(tmp_path / "scores.svg", scores)


@pytest.mark.parametrize(("suffix", "gpu"), [("png", "gtx980"), ("svg", "v100"), ("pdf", "titanx")])
def test_a_name_that_looks_like_a_formula_is_saved_as_text(tmp_path, suffix, gpu):
    path = tmp_path / "new" / f"plot.{suffix}"
    save_figure(recommendation_figure([subject_of(measured(gpu)[1])], Goal(), False), path)
    assert path.read_bytes().startswith(SIGNATURES[suffix])


def subject_of(*profiles):
    return Subject.of(dvfsmodel.load(profiles[0].gpu), list(profiles))


def test_the_best_limit_stands_beside_the_best_clocks_and_both_intervals_end_within_the_limit():
    subject = subject_of(replace(measured("v100")[1], power_w=220.0))
    _, ax = recommendation_figure([subject], Goal(max_slowdown=0.1), False).axes
    ends = [line.get_xdata()[-1] for line in ax.lines if line.get_marker() == "|" and len(line.get_xdata())]
    for label, end in zip(("best clocks", "best limit"), ends, strict=True):
        [(slowdown, saving)] = drawn(ax, label)
        assert 0 < slowdown < end <= 0.1
        assert saving > 0


def test_a_programs_shares_add_up_its_namesakes(ax):
    profiles = [measured("v100", name, time_ms)[1] for name, time_ms in (("a", 1), ("b", 6), ("a", 3))]
    plot_shares(subject_of(*profiles).program, ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert [bar.get_width() for bar in ax.patches[:2]] == pytest.approx([0.6, 0.4])


def test_of_many_kernels_the_longest_are_drawn(caplog):
    caplog.set_level(logging.INFO, "dvfsmodel")
    subject = subject_of(*(measured("v100", f"kernel_{number}", number)[1] for number in range(1, 11)))
    titles = [ax.get_title("left") for ax in prediction_figure([subject], Asked(), False).axes]
    assert titles == [f"kernel_{number} on v100" for number in range(2, 11)]
    assert "9 of 10 kernels" in caplog.text


def test_another_file_type_is_refused(tmp_path):
    with pytest.raises(DvfsError, match=r"\.png, \.svg or \.pdf"):
        save_figure(Figure(), tmp_path / "plot.txt")


def test_a_picture_outlives_a_failed_drawing_and_another_command(tmp_path):
    path, broken = tmp_path / "plot.png", Figure()
    broken.suptitle(r"$\nonsense{$")
    save_figure(Figure(), path, "predict")
    save_figure(Figure(figsize=(1, 1)), path, "predict")
    before = path.read_bytes()
    with pytest.raises(ValueError, match="nonsense"):
        save_figure(broken, path, "predict")
    with pytest.raises(DvfsError, match="--force"):
        save_figure(Figure(), path, "recommend")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
