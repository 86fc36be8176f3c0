"""What a study found, as answers, tables, plots and models."""

from __future__ import annotations

import io
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.comparison.answers import answer_table, cost_ratios
from evoann.comparison.folder import REPORT_FILES, write_report
from evoann.comparison.measures import difference_table
from evoann.comparison.plots.methods import Plots
from evoann.comparison.summary import summary_table
from evoann.comparison.tables import to_latex, to_markdown
from evoann.comparison.targets import target_table
from evoann.comparison.verdicts import Verdict
from evoann.errors import InputError
from evoann.storage.folders import check_file, check_folder, holding
from evoann.storage.loading import load
from evoann.storage.writing import atomic_path
from evoann.study.record import choose_trial, read_record
from evoann.study.store import FILE_NAME, Store

Location = str | os.PathLike[str]


class Results(Plots):
    """What a study found. `compare`, `run` and `report` return one. It prints as the answer.

    Every ``plot_`` method returns a matplotlib figure, which you can ``show()`` or ``savefig()``.
    These methods share three optional arguments. `dataset` names a data set; plots of a single
    one show the first by default. `where` picks values of swept settings, such as
    ``{"hidden": 16}``; the default is the last value of each. `ax` is a matplotlib axes to draw
    on, and a plot with several panels then draws only its first.

    Parameters
    ----------
    source : str or path
        A folder that a study was written to. The study that ran there last is opened.

    Attributes
    ----------
    trials : pandas.DataFrame
        One row for each trial, as in trials.csv.
    curves : pandas.DataFrame
        Each trial's losses at the costs that all learners share, as in curves.csv.
    folder : pathlib.Path or None
        Where the study is stored, or None if it is only in memory.
    earlier : list of Results
        The studies that were run in this folder before and have been replaced, latest first.

    Examples
    --------
    >>> import evoann
    >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
    >>> len(results.trials)
    4
    """

    def __init__(self, source: Location | Store) -> None:
        self._store = source if isinstance(source, Store) else Store(Path(source))
        self.folder = self._store.folder
        super().__init__(read_record(self._store))
        self.trials, self.curves = self.record.trials, self.record.curves
        self._plan = self._store.read_plan()

    @cached_property
    def earlier(self) -> list[Results]:
        """The studies that were run in this folder before and have been replaced, latest first."""
        return [Results(store) for store in self._store.earlier()]

    def answers(self) -> pd.DataFrame:
        """Say which family scores better and which spends less, as in answers.csv.

        Returns
        -------
        pandas.DataFrame
            A row for each data set, swept value and `question`. The `outcome` is "evolution",
            "gradient", "equivalent" or "undecided". For "score", the `estimate` is evolution's
            lead; where a function's values are compared as logarithms, it is in powers of ten. For
            "cost" and "seconds" it is what evolution spends to reach the target, divided by what
            gradients spend. `low` and `high` are the 95% interval. There are no rows unless both
            families took part.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.answers()["question"].tolist()
        ['score', 'cost', 'seconds']
        """
        return answer_table(self._report.answers)

    def cost_ratios(self) -> pd.DataFrame:
        """Give the answer on cost for several targets, because the ratio depends on the target.

        Returns
        -------
        pandas.DataFrame
            A row for each data set and target. `progress` is the share of the weaker family's
            progress at which the target lies, and `answers` uses 0.95. `target` is its median over
            the repeats. The other columns are those of `answers`.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.cost_ratios()["progress"].tolist()
        [0.5, 0.7, 0.85, 0.95, 0.99, 1.0]
        """
        return pd.DataFrame([row for one in self._report.contests for row in cost_ratios(one)])

    def interquartile_means(self) -> pd.DataFrame:
        """Pool the normalised returns of several control tasks (Agarwal and others, 2021).

        Returns
        -------
        pandas.DataFrame
            A row for each family and each learner that ran on all tasks. `iqm` is the mean of the
            middle half of its runs, where a random policy scores 0 and the solved level 1. `low`
            and `high` are its 95% stratified bootstrap interval. There are no rows unless the study
            has two or more control tasks.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare(
        ...     ["CartPole-v1", "Acrobot-v1"], learners=["es"], budget=50_000, repeats=2
        ... )
        >>> int(results.interquartile_means().set_index("name").loc["es", "runs"])
        4
        """
        return self._report.pooled.copy()

    def summary(self) -> pd.DataFrame:
        """Sum up each learner's trials.

        Returns
        -------
        pandas.DataFrame
            A row for each learner on each data set. Scores are means, costs to the target are
            geometric means, and losses and seconds are medians.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.summary()["learner"].tolist()
        ['ga', 'adam']
        """
        return summary_table(self._report.contests)

    def verdicts(self) -> list[Verdict]:
        """Say which single learners are ahead, over all data sets and then on each.

        Returns
        -------
        list of Verdict
            Each has a `dataset`, a `question`, its `leaders`, and a `winner` if one learner is
            clearly ahead of all others. It prints as a sentence.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> [verdict.question for verdict in results.verdicts()]
        ['score', 'passes', 'seconds']
        """
        overall = [verdict for verdict, _ in self._report.rankings]
        return overall + [verdict for part in self._report.parts for verdict in part.verdicts]

    def differences(self) -> pd.DataFrame:
        """Compare every pair of learners on every question, as in differences.csv.

        Returns
        -------
        pandas.DataFrame
            The `lead` of the `better` learner over the `worse`, with its 95% interval. For costs,
            and for values compared as logarithms, it is a factor. The lead is `clear` if `p_holm`,
            the p-value after Holm's correction, is below 0.05.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> len(results.differences())
        3
        """
        return difference_table(self._report.measures)

    def cost_to_target(self, target: float | None = None) -> pd.DataFrame:
        """Say how often each learner reached a target, and at what cost.

        Parameters
        ----------
        target : float, optional
            A training loss. By default, the target of the answer.

        Returns
        -------
        pandas.DataFrame
            A row for each learner: its `success_rate` with an exact 95% interval, the `median_cost`
            of its successes, and its `expected_cost` with restarts, which is the cost of all its
            trials divided by the number of successes.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.cost_to_target(10.0)["successes"].tolist()
        [2, 2]
        """
        return target_table(self._report.contests, target)

    def to_markdown(self) -> str:
        """Format the table of learners as Markdown, as in summary.md.

        Returns
        -------
        str
            The table, and a list that explains its columns.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.to_markdown().startswith("| Learner")
        True
        """
        return to_markdown(self._report.contests)

    def to_latex(self) -> str:
        """Format the table of learners as LaTeX, as in summary.tex.

        Returns
        -------
        str
            Tabulars for the booktabs package, and a note that explains their columns.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> "toprule" in results.to_latex()
        True
        """
        return to_latex(self._report.contests)

    def show(self) -> None:
        """Print the answer and the tables, as the commands do.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.show()  # doctest: +SKIP
        """
        from evoann.comparison.printing import print_report

        print_report(self._report)

    def trial(self, learner: str | None = None, **where: object) -> pd.Series:
        """Find one trial. Of several that match, it is the one with the lowest validation loss.

        Parameters
        ----------
        learner : str, optional
            The learner's label. By default, any learner.
        **where
            Values of other columns of `trials`, such as ``repeat=3``, ``hidden=16`` or
            ``dataset="iris"``.

        Returns
        -------
        pandas.Series
            Its row of `trials`.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.trial("ga", repeat=1)["family"]
        'evolution'
        """
        return choose_trial(self.trials, where | ({"learner": learner} if learner else {}))

    def model(self, learner: str | None = None, **where: object) -> Any:
        """Load the model of the trial that `trial` finds.

        Parameters
        ----------
        learner : str, optional
            The learner's label. By default, any learner.
        **where
            Values of other columns of `trials`, such as ``repeat=3``, ``hidden=16`` or
            ``dataset="iris"``.

        Returns
        -------
        object
            A fitted estimator for a table, a `Policy` for a control task, or for a function a
            result whose `x` is the best point.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> len(results.model("adam").classes_)
        3
        """
        return load(io.BytesIO(self._model_file(self.trial(learner, **where))))

    def save_model(self, path: Location, /, **where: object) -> pd.Series:
        """Save the model of the trial that `trial` finds.

        Parameters
        ----------
        path : str or path
            The model file to write.
        **where
            Values of columns of `trials`, such as ``learner="es"`` or ``repeat=3``.

        Returns
        -------
        pandas.Series
            That trial's row of `trials`.

        Examples
        --------
        >>> import tempfile
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     trial = results.save_model(f"{folder}/iris.evoann", learner="adam")
        """
        check_file(Path(path), "model")
        content = self._model_file(trial := choose_trial(self.trials, where))
        with atomic_path(path) as draft:
            draft.write_bytes(content)
        return trial

    def predictions(self, learner: str | None = None, **where: object) -> pd.DataFrame:
        """Give the test predictions of the trial that `trial` finds.

        Parameters
        ----------
        learner : str, optional
            The learner's label. By default, any learner.
        **where
            Values of other columns of `trials`, such as ``repeat=3``, ``hidden=16`` or
            ``dataset="iris"``.

        Returns
        -------
        pandas.DataFrame
            The `row`, `target`, `truth` and `prediction` of up to 5,000 test rows.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> len(results.predictions("adam", repeat=0))
        30
        """
        return self.record.predictions(self.trial(learner, **where)["key"])

    def write(self, folder: Location, *, pdf: bool = False) -> list[Path]:
        """Write the store, the tables, the figures and report.html, as ``out=`` would have.

        Parameters
        ----------
        folder : str or path
            The folder to write to. It is created if needed.
        pdf : bool, default False
            Whether to save each figure as a PDF file too.

        Returns
        -------
        list of pathlib.Path
            The files and folders that were written.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> results.write("iris-results", pdf=True)  # doctest: +SKIP
        """
        folder = Path(folder)
        check_folder(folder, (FILE_NAME, *REPORT_FILES))
        with holding(folder):
            store = Store(folder, create=True)
            store.copy_trials(self._store, self.trials["key"])
            store.begin(*self._plan)
            return [folder / FILE_NAME, *write_report(self._report, folder, pdf=pdf)]

    def _model_file(self, trial: pd.Series) -> bytes:
        if content := self.record.model_file(trial["key"]):
            return content
        raise InputError(
            f"{trial['learner']} has no stored model: it is a baseline, or its problem stores none."
        )

    def __repr__(self) -> str:
        from evoann.comparison.printing import report_text

        return report_text(self._report)

    def _repr_html_(self) -> str:
        from evoann.comparison.page import notebook_html

        return notebook_html(self._report)
