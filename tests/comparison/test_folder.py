from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.comparison.folder import REPORT_FILES, write_report
from evoann.comparison.page import exhibits, notebook_html
from evoann.comparison.report import Report

NAMES = ["=1+1", "<script>alert(1)</script>", '"><img src=x>', "$x^$", "{{ 7 * 7 }}", "中文"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(study):
    def spoil(trial):
        if trial["learner"] == NAMES[0]:
            trial.update(stop_reason="diverged", final_train_loss=np.inf)
        elif trial["learner"] == NAMES[2]:
            trial.update(status="failed", error=NAMES[1], test_accuracy=np.nan)

    texts = dict.fromkeys(["name", "command", "specification"], NAMES[1])
    merits = dict.fromkeys(NAMES, 0.8)
    return study(merits, datasets=NAMES[1:2], classes=NAMES, repeats=3, change=spoil, **texts)


@pytest.fixture(scope="module")
def folder(awkward, tmp_path_factory):
    return write_report(Report(awkward), tmp_path_factory.mktemp("report"))[0].parent


def test_the_folder_holds_the_files_and_every_trial(awkward, folder):
    assert {path.name for path in folder.iterdir()} == set(REPORT_FILES)
    trials = pd.read_csv(folder / "trials.csv")
    assert trials["train_mse"].tolist() == pytest.approx(awkward.trials["train_mse"].tolist())
    assert trials["learner"][0] == "'=1+1"
    assert len(pd.read_csv(folder / "curves.csv")) == len(awkward.curves)


def test_the_page_is_one_file_and_shows_names_as_text(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert "script" not in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "url(" not in html
    assert all(name in page.text for name in NAMES)
    order = ["Learners", "What the columns mean", "Figures", "Reproduce"]
    assert sorted(order, key=page.text.index) == order


def test_the_notebook_fragment_brings_no_style_and_no_script(awkward):
    page = Page(notebook_html(Report(awkward)))
    assert not page.tags & {"script", "style", "img", "html"}
    assert "Test accuracy: the mean over 3 splits" in page.text


@pytest.mark.parametrize(
    ("options", "figures"),
    [
        ({}, "confusion cost-ratio cost-to-the-target curves scores"),
        ({"merits": {"som": 0.8}}, "confusion scores"),
        (
            {"merits": {"es": 0.8}, "task": "regression", "scheme": "time"},
            "cost-to-the-target curves forecast scores",
        ),
        (
            {"merits": {"es": 0.8}, "hidden": ["2", "4", "8"]},
            "against-hidden table-hidden-2-curves table-hidden-4-curves table-hidden-8-curves",
        ),
        ({"datasets": "abc"}, "a-curves answers b-curves c-curves cost-to-the-target"),
        ({"change": lambda trial: trial.update(status="failed", error="x")}, ""),
    ],
)
def test_each_kind_of_study_gets_a_few_figures(study, options, figures, tmp_path):
    write_report(Report(study(repeats=1, **options)), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("figures/*")) == [
        f"{name}.png" for name in figures.split()
    ]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == len(
        figures.split()
    )


def test_ranks_are_shown_once_there_are_enough_problems_to_tell_learners_apart(study):
    assert "Ranks" in [x.name for x in exhibits(Report(study(repeats=1, datasets="abcdef")))]


def test_pdfs_come_on_request_and_never_outlive_their_report(study, tmp_path):
    report = Report(study({"som": 0.8}, repeats=1))
    write_report(report, tmp_path, pdf=True)
    documents = [path.read_bytes() for path in tmp_path.glob("figures/*.pdf")]
    assert len(documents) == 2
    assert all(b"/FontFile2" in x and b"/Type3" not in x for x in documents)
    write_report(report, tmp_path)
    assert not list(tmp_path.glob("figures/*.pdf"))


def test_a_real_sweep_with_a_reference_and_a_diverging_learner(tmp_path, cli):
    sweeps = ["--set", "bias=true,false", "--set", "backprop.learning_rate=0.01,1e9"]
    network = ["--hidden", 2, "--activation", "relu", "--learners", "backprop,hebb"]
    effort = ["--budget", 30, "--repeats", 2, "--jobs", 1, "--out", tmp_path]
    assert cli("compare", "iris", *sweeps, *network, *effort).code == 0
    assert (tmp_path / "figures/backprop-against-bias-and-backprop-learning-rate.png").exists()
    assert "hebb" not in set(pd.read_csv(tmp_path / "curves.csv")["learner"])


def test_a_study_with_no_trial_yet_says_so(study, tmp_path):
    record = study(repeats=1)
    write_report(
        Report(replace(record, trials=record.trials[:0], curves=record.curves[:0], missing=2)),
        tmp_path,
    )
    assert "2 trials still to run" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_function_has_a_best_value_and_no_training():
    function = evoann.Function(lambda x: float(x @ x), np.ones(2))
    results = evoann.compare(function, learners=["cma"], budget=50, repeats=2, n_jobs=1)
    assert results.plot_curves().axes[0].get_title("left") == "Best value"
    assert "Median best value" in results.to_markdown()
