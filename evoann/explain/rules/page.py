"""A rule set in the terminal, as files and as a page."""

from pathlib import Path

import pandas as pd

from evoann.explain.diagram import plot_network
from evoann.explain.rules.assessment import RuleAssessment
from evoann.plotting.files import Content, write_files
from evoann.plotting.page import render_page
from evoann.plotting.text import counted, number, one_line, percent

EXPORT_ENDINGS = (".txt", ".json", ".sql", ".csv", ".evoann")
RULE_FILES = (
    *("rules.html", "rules-network.png", "rules-network.evoann"),
    *(f"rules{ending}" for ending in EXPORT_ENDINGS),
)


def print_rules(rules: RuleAssessment) -> None:
    for line in rules.text.split("\n"):
        print(one_line(line))
    print(f"\n{_summary(rules)}")


def rule_exports(rules: RuleAssessment, stem: str) -> dict[str, Content]:
    """A file for each of `EXPORT_ENDINGS`."""
    rule_set = rules.model.rule_set
    return {
        f"{stem}.txt": f"{rules.text}\n",
        f"{stem}.json": f"{rule_set.to_json()}\n",
        f"{stem}.sql": f"{rule_set.to_sql()}\n",
        f"{stem}.csv": rules.table,
        f"{stem}.evoann": rules.model.to_archive(),
    }


def write_rules(rules: RuleAssessment, folder: Path, name: str, notes: list[str]) -> None:
    """Write `RULE_FILES`."""
    diagram = plot_network(rules.model.network)
    context = {"name": name, "notes": notes, "diagram": diagram, "levels": _levels(rules)}
    write_files(
        folder,
        {
            "rules.html": render_page(
                "explain/templates/rules.html", rules=rule_section(rules), **context
            ),
            "rules-network.png": diagram,
            "rules-network.evoann": rules.model.network.to_archive(),
            **rule_exports(rules, "rules"),
        },
    )


def rule_section(rules: RuleAssessment) -> dict[str, object]:
    """What the template rule_section.html shows."""
    scores, rule_set = rules.scores, rules.model.rule_set
    shares = rules.table.columns[3:]
    table = rules.table.assign(**{name: rules.table[name].map(percent) for name in shares})
    table = table.assign(then=table["then"].map(str))
    return {
        "facts": {
            "Rules": len(rule_set.rules),
            "Conditions": rule_set.n_conditions,
            "Accuracy": percent(scores["accuracy"]),
            "Fidelity to the network": percent(scores["fidelity"]),
        },
        "summary": _summary(rules),
        "target": rule_set.targets.names[0],
        "table": table.rename(columns=lambda name: name.replace("_", " ")),
        "sql": rule_set.to_sql(),
    }


def _summary(rules: RuleAssessment) -> str:
    scores = rules.scores
    summary = (
        f"On {scores['rows']:,} {rules.scored_on} the rules are "
        f"{percent(scores['accuracy'])} accurate "
        f"({percent(scores['balanced_accuracy'])} balanced), and agree with the network on "
        f"{percent(scores['fidelity'])}. The network has {counted(rules.model.n_links, 'link')} "
        f"and is {percent(scores['network_accuracy'])} accurate. Always predicting the commonest "
        f"class gives {percent(scores['trivial_accuracy'])}."
    )
    if scores["accuracy"] <= scores["trivial_accuracy"]:
        return f"{summary} The rules do not beat that, so judge them by their balanced accuracy."
    return summary


def _levels(rules: RuleAssessment) -> pd.DataFrame:
    def listed(levels: tuple[float, ...]) -> str:
        shown = ", ".join(number(level, 2) for level in levels[:12])
        return shown + (", ..." if len(levels) > 12 else "")

    levels = rules.model.levels if rules.model.n_links else ()
    rows = [(f"unit {unit}", len(own), listed(own)) for unit, own in enumerate(levels, 1)]
    return pd.DataFrame(rows, columns=["from the top", "levels", "activations"])
