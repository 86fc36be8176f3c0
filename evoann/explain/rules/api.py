"""`evoann.rules`: train a network, prune it, and read it as IF-THEN rules."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.reading.table import Request
from evoann.data.sources import Source, load_with_cells, source_name
from evoann.data.table_options import DataOptions, Splitting
from evoann.docstrings import documented
from evoann.explain.diagram import plot_network
from evoann.explain.explain_options import RuleOptions
from evoann.explain.rules.extraction import fit_rules, refuse_unsuited
from evoann.explain.rules.model import RuleModel
from evoann.plotting.files import Content, render_page, write_files
from evoann.plotting.style import image_of
from evoann.plotting.text import counted, number, one_line, percent
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.tables.assessment import split_once
from evoann.tables.scores import score_predictions, trivial_score

if TYPE_CHECKING:
    from evoann import keywords

EXPORT_ENDINGS = (".txt", ".json", ".sql", ".csv", ".evoann")

RULE_FILES = (
    *("rules.html", "rules-network.png", "rules-network.evoann"),
    *(f"rules{ending}" for ending in EXPORT_ENDINGS),
)


@dataclass(frozen=True)
class RuleAssessment:
    """Rules with their scores on test rows. `evoann.rules` returns one.

    Attributes
    ----------
    model : RuleModel
        It has the rules as `rule_set` and the network behind them as `network`, and can
        `predict` a DataFrame.
    scores : dict
        The number of test `rows`, the rules' `accuracy` and `balanced_accuracy`, their `fidelity`
        (the share of rows on which they agree with the network), the `network_accuracy`, and the
        `trivial_accuracy` of always predicting the most common class.
    table : DataFrame
        Each rule with its coverage and precision, on the training rows and on the test rows.
    scored_on : str
        Which rows served as test rows, such as "held-out rows".
    text : str
        The rules as text, each with its precision on the test rows.

    Examples
    --------
    >>> import evoann
    >>> evoann.rules("iris", restarts=1).table.columns.tolist()
    ['rule', 'if', 'then', 'coverage', 'precision', 'test_coverage', 'test_precision']
    """

    model: RuleModel
    scores: dict[str, float]
    table: pd.DataFrame
    scored_on: str
    text: str

    @classmethod
    def measure(
        cls, model: RuleModel, training: Dataset, test: Dataset, scored_on: str = "test rows"
    ) -> Self:
        """Score `model`, which was found on `training`, on `test`."""
        by_network = score_predictions(test, model.network.predict(test.inputs))
        scores = {
            "rows": len(test),
            **score_predictions(test, model.predict(test.inputs)),
            "fidelity": model.fidelity(test.inputs),
            "network_accuracy": by_network["accuracy"],
            "trivial_accuracy": trivial_score(training, test),
        }
        tested = model.rule_set.measured(test.inputs, test.targets, test.weights)
        table = model.rule_set.describe().join(
            tested.describe()[["coverage", "precision"]].add_prefix("test_")
        )
        return cls(model, scores, table, scored_on, tested.to_text(scored_on))

    def to_dict(self) -> dict[str, Any]:
        """The scores, rules and SQL as plain data, which `evoann rules --json` prints."""
        rules = self.model.rule_set
        sizes = {"n_rules": len(rules.rules), "n_conditions": rules.n_conditions}
        sizes["n_links"] = self.model.n_links
        return self.scores | sizes | rules.to_document() | {"sql": rules.to_sql()}

    @property
    def summary(self) -> str:
        """The scores in a few sentences."""
        shares = {name: percent(score) for name, score in self.scores.items()}
        summary = (
            f"On {self.scores['rows']:,} {self.scored_on} the rules are {shares['accuracy']} "
            f"accurate ({shares['balanced_accuracy']} balanced), and agree with the network on "
            f"{shares['fidelity']}. The network has {counted(self.model.n_links, 'link')} and is "
            f"{shares['network_accuracy']} accurate. Always predicting the commonest class gives "
            f"{shares['trivial_accuracy']}."
        )
        if self.scores["accuracy"] <= self.scores["trivial_accuracy"]:
            summary += " The rules do not beat that, so judge them by their balanced accuracy."
        return summary

    def readable(self) -> pd.DataFrame:
        """`table` with every cell as text, and its shares as percentages."""
        names, shares = self.table.iloc[:, :3].map(str), self.table.iloc[:, 3:].map(percent)
        return names.join(shares).rename(columns=lambda name: name.replace("_", " "))

    def show(self) -> None:
        """Print the rules and their `summary`, as `evoann rules` does."""
        print(*map(one_line, self.text.split("\n")), "", self.summary, sep="\n")

    def exports(self, stem: str) -> dict[str, Content]:
        """The rules as text, JSON, SQL, a table and a model, in files named after `stem`."""
        rules = self.model.rule_set
        texts = (f"{text}\n" for text in (self.text, rules.to_json(), rules.to_sql()))
        contents: list[Content] = [*texts, self.table, self.model.to_archive()]
        return {stem + end: x for end, x in zip(EXPORT_ENDINGS, contents, strict=True)}


@documented(RuleOptions, DataOptions)
def rules(
    data: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    test_fraction: float = 0.2,
    seed: int = 0,
    recurrent: str | None = None,
    **settings: Unpack["keywords.Rules"],
) -> RuleAssessment:
    """Find IF-THEN rules that predict a table's classes, and score them on held-out rows.

    A network is trained on yes-or-no tests of the columns, pruned, and read as an ordered list of
    rules. The first rule that a row meets decides its class.

    Parameters
    ----------
    data : DataFrame, path or str
        A table, a file, or the name of a built-in data set.
    out : path, optional
        A folder in which to write the page, the pruned network, and the rules as text, JSON, SQL
        and a model.
    test_fraction : float, default 0.2
        The share of the rows that is held out for scoring. With 0, the rules are found on all
        rows and scored on the same rows.
    seed : int, default 0
        The same seed gives the same result.
    recurrent : None
        Any other value is refused, because a recurrent network cannot be read as rules.

    Returns
    -------
    RuleAssessment
        The rules and their scores. Its `show` method prints them.

    See Also
    --------
    RuleClassifier : The same method as a scikit-learn classifier.
    explain_model : Rules that imitate a network that is already trained.

    Examples
    --------
    >>> import evoann
    >>> found = evoann.rules("iris", restarts=1)
    >>> found.scored_on, found.scores["accuracy"] > 0.85
    ('held-out rows', True)
    """
    search, options = grouped(settings, RuleOptions, DataOptions)
    table = load_with_cells(data, options, Request(cells=None))
    dataset = load_dataset(table.values, options, name=source_name(data))
    refuse_unsuited(dataset.task, recurrent)
    if out:
        check_folder(Path(out), RULE_FILES, [data])
    split = split_once(dataset, Splitting(test_fraction=test_fraction, validation_fraction=0), seed)
    training = dataset.take(np.union1d(split.train, split.validation))
    model = fit_rules(training, search, seed).for_table(table)
    test, rows = training, "training rows"
    if split.test.size and not dataset.truth_table:
        test, rows = dataset.take(split.test), "held-out rows"
        network = model.network.holding_out(test, None)
        model = replace(model, network=network)
    assessment = RuleAssessment.measure(model, training, test, rows)
    if out:
        _write(assessment, Path(out), dataset)
    return assessment


def _write(rules: RuleAssessment, folder: Path, dataset: Dataset) -> None:
    network = rules.model.network
    diagram, levels = image_of(plot_network(network)), _levels(rules)
    page = render_page(
        "explain/templates/rules.html", rules=rules, dataset=dataset, diagram=diagram, levels=levels
    )
    contents = page, diagram.png, network.to_archive()
    own: dict[str, Any] = dict(zip(RULE_FILES, contents, strict=False))
    write_files(folder, own | rules.exports("rules"))


def _levels(rules: RuleAssessment) -> pd.DataFrame:
    def listed(levels: tuple[float, ...]) -> str:
        shown = ", ".join(number(level, 2) for level in levels[:12])
        return shown + (", ..." if len(levels) > 12 else "")

    levels = rules.model.levels if rules.model.n_links else ()
    rows = [(f"unit {unit}", len(own), listed(own)) for unit, own in enumerate(levels, 1)]
    return pd.DataFrame(rows, columns=["hidden unit", "levels", "activations"])
