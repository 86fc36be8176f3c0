from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from evoann.comparison.plots.looks import learner_colours
from evoann.comparison.plots.methods import Plots
from evoann.comparison.plots.overview import alike_groups
from evoann.comparison.statistics import Difference
from evoann.comparison.verdicts import Ranking
from evoann.errors import InputError
from evoann.plotting.style import image_of, plain_text


def population(trial):
    label = trial["learner"]
    trial["ga.population"] = float(label[3:-1]) if "(" in label else np.nan


@pytest.fixture(scope="module")
def swept(study):
    merits = {"ga(20)": 0.6, "ga(50)": 0.7, "adam": 0.9}
    varied = ["hidden", "ga.population"]
    return study(merits, datasets="ab", hidden=["4", "16,8"], change=population, varied=varied)


@pytest.mark.parametrize(
    "plot",
    [
        *("plot_curves", "plot_generations", "plot_diversity", "plot_scores", "plot_differences"),
        *("plot_cost_to_target", "plot_sweep", "plot_confusion", "plot_ranks"),
        "plot_cost_ratios",
    ],
)
def test_a_plot_draws_on_the_axes_given_and_no_others(swept, plot):
    figure = Figure()
    ours, theirs = figure.subplots(2)
    assert getattr(Plots(swept), plot)(ax=ours) is figure
    assert ours.has_data()
    assert not theirs.has_data()
    assert not figure.legends


def test_a_curve_is_the_median_and_a_reference_has_none(study):
    record = study({"ga": 0.7, "som": 0.8})
    figure = Plots(record).plot_curves(error="validation", against="passes")
    expected = record.curves.query("cost > 0").groupby("cost")["validation_loss"].median()
    curve, pick, _ = figure.axes[0].lines
    assert curve.get_xydata() == pytest.approx(expected.reset_index().to_numpy())
    assert pick.get_xydata()[0] == pytest.approx([300, expected[300]])
    assert [text.get_text() for text in figure.legends[0].texts] == ["ga"]


def test_the_default_sheet_has_every_view_that_exists(study):
    assert len(Plots(study()).plot_curves().axes) == 4
    assert len(Plots(study(scheme="training")).plot_curves().axes) == 2


def test_twelve_learners_keep_twelve_colours(study):
    record = study(dict.fromkeys([*"abcdefghij", "ga", "adam"], 0.8), repeats=2)
    colours = learner_colours(record)
    assert len(set(colours.values())) == 12
    ax = Plots(record).plot_scores().axes[0]
    dots = [line.get_color() for line in ax.lines if line.get_marker() == "o"]
    assert dots == [colours[label.get_text()] for label in ax.get_yticklabels()]


def test_a_confusion_matrix_has_true_classes_down_the_side(study):
    ax = Plots(study()).plot_confusion().axes[0]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "20", (1, 0): "10", (1, 1): "10"}
    assert ax.get_title("left") == "Predictions of adam"


def test_residuals_and_forecasts_show_the_stored_predictions(study):
    record = study({"ga": 0.7, "last-value": 0.9}, task="regression", scheme="time", repeats=1)
    assert Plots(record).plot_residuals().axes[0].lines[0].get_ydata().tolist() == [
        -0.5,
        0,
        1,
        -0.25,
    ]
    legend = Plots(record).plot_forecast().legends[0]
    assert [text.get_text() for text in legend.texts] == ["truth", "ga", "last-value"]


def test_sweeps_show_the_mean_under_each_value(swept):
    trials = swept.trials.query("dataset == 'b'")
    means = trials.groupby(["ga.population", "hidden"], sort=False)["test_accuracy"].mean()
    ax = Plots(swept).plot_sweep(dataset="b", setting="ga.population", where={"hidden": 4}).axes[0]
    assert ax.lines[0].get_ydata() == pytest.approx([means[20, "4"], means[50, "4"]])
    ax = Plots(swept).plot_sweep(dataset="b", setting=("hidden", "ga.population")).axes[0]
    assert [text.get_text() for text in ax.texts] == [
        f"{means[size, hidden]:.1%}" for size in (20, 50) for hidden in ("4", "16,8")
    ]


def test_bars_join_the_longest_runs_without_a_clear_gap():
    ranks = pd.Series([1.0, 1.5, 2.2, 2.4, 5.0], list("abcde"))
    pairs = {
        (x, y): Difference(1, 0, 2, float(ranks[y] - ranks[x] <= 1), 20)
        for x, y in combinations(ranks.index, 2)
    }
    assert alike_groups(Ranking(ranks, pairs, 20)) == [(0, 1), (1, 3)]
    assert alike_groups(Ranking(ranks, {}, 20)) == [(0, 4)]


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("plot_curves", {"dataset": "tabel"}, "Did you mean 'table'"),
        ("plot_curves", {"where": {"hidden": 3}}, "no shared condition"),
        ("plot_curves", {"against": "moons"}, "no axis"),
        ("plot_generations", {"learner": "adam"}, "learner with a population"),
        ("plot_residuals", {}, "confusion matrix"),
        ("plot_forecast", {}, "no forecast"),
        ("plot_sweep", {}, "sweeps no setting"),
        ("plot_ranks", {}, "two data sets"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(study, plot, options, message):
    with pytest.raises(InputError, match=message):
        getattr(Plots(study(repeats=2)), plot)(**options)


@pytest.mark.parametrize(("kind", "mark"), [("png", b"PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_awkward_names_are_drawn_as_text_in_every_format(study, tmp_path, kind, mark):
    names = ["$x^$", r"\$a$ $", "_x", "中文 Ж の \U0001f600", "a\nb"]
    figure = Plots(study(dict.fromkeys(names, 0.8), repeats=2)).plot_curves(
        error="train", against="passes"
    )
    figure.savefig(tmp_path / f"curves.{kind}")
    assert mark in (tmp_path / f"curves.{kind}").read_bytes()[:400]
    assert len(figure.legends[0].texts) == len(names)


def test_long_names_keep_both_ends():
    assert plain_text("ga(population=200, mutation=0.25)", 14) == "ga(pop…n=0.25)"


def test_threads_draw_what_one_thread_draws_and_change_no_setting(study):
    record, before = study(repeats=2), mpl.rcParams.copy()

    def draw(_):
        return image_of(Plots(record).plot_curves(error="train", against="seconds"), dpi=40)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(draw, range(8))) == {draw(0)}
    assert dict.__eq__(mpl.rcParams, before)


def test_a_figure_can_be_shown(study, monkeypatch):
    from matplotlib import pyplot

    shown = []
    monkeypatch.setattr(
        pyplot, "show", lambda: shown.extend(map(pyplot.figure, pyplot.get_fignums()))
    )
    figure = Plots(study(repeats=2)).plot_scores()
    figure.show()
    figure.show()
    pyplot.close(figure)
    assert shown == [figure, figure]


def test_paired_curves_share_their_axes_and_have_a_tick_near_the_lowest_loss(study):
    training, validation = Plots(study({"ga": 0.7, "adam": 0.87})).plot_curves(against="cost").axes
    assert training.get_xlim() == validation.get_xlim()
    assert training.get_ylim() == validation.get_ylim()
    point = (100, 0.5)
    assert validation.transData.transform(point)[1] == training.transData.transform(point)[1]
    assert min(training.get_yticks()) == pytest.approx(0.1)
