"""A rule set in the terminal, as files and as a page."""

from pathlib import Path

import pandas as pd

from evoann.data.archive import write_archive
from evoann.data.writing import atomic_path, write_csv
from evoann.explain.rules.assessment import RuleAssessment
from evoann.report.cells import counted, number, one_line, percent

EXPORT_ENDINGS = (".txt", ".json", ".sql", ".csv", ".evoann")
RULE_FILES = (
    *(f"rules{ending}" for ending in EXPORT_ENDINGS),
    *("rules.html", "rules-network.png", "rules-network.evoann"),
)


def print_rules(rules: RuleAssessment, rows: str) -> None:
    """`rows` says what the scores were measured on."""
    for line in rules.model.rule_set.to_text().split("\n"):
        print(one_line(line))
    print(f"\n{_summary(rules, rows)}")


def write_exports(rules: RuleAssessment, folder: Path, stem: str) -> None:
    rule_set = rules.model.rule_set
    texts = {".txt": rule_set.to_text(), ".json": rule_set.to_json(), ".sql": rule_set.to_sql()}
    for ending, text in texts.items():
        write_text(f"{text}\n", folder / f"{stem}{ending}")
    write_csv(rules.table, folder / f"{stem}.csv")
    write_archive(rules.model.to_archive(), folder / f"{stem}.evoann")


def write_rules(
    rules: RuleAssessment, folder: Path, name: str, rows: str, notes: list[str]
) -> None:
    """Write `RULE_FILES`."""
    from evoann.report.explanation.diagram import plot_network
    from evoann.report.page import render_page
    from evoann.report.style import save_figure

    write_exports(rules, folder, "rules")
    write_archive(rules.model.network.to_archive(), folder / "rules-network.evoann")
    diagram = plot_network(rules.model.network)
    with atomic_path(folder / "rules-network.png") as path:
        save_figure(diagram, path, "png")
    context = {"name": name, "notes": notes, "diagram": diagram, "levels": _levels(rules)}
    page = render_page("rules.html", rules=rule_section(rules, rows), **context)
    write_text(page, folder / "rules.html")


def write_text(text: str, path: Path) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def rule_section(rules: RuleAssessment, rows: str) -> dict[str, object]:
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
        "summary": _summary(rules, rows),
        "target": rule_set.targets.names[0],
        "table": table.rename(columns=lambda name: name.replace("_", " ")),
        "sql": rule_set.to_sql(),
    }


def _summary(rules: RuleAssessment, rows: str) -> str:
    scores = rules.scores
    return (
        f"On {scores['rows']:,} {rows} the rules are {percent(scores['accuracy'])} accurate "
        f"({percent(scores['balanced_accuracy'])} balanced), and agree with the network on "
        f"{percent(scores['fidelity'])}. The network has {counted(rules.model.n_links, 'link')} "
        f"and is {percent(scores['network_accuracy'])} accurate. Always predicting the commonest "
        f"class gives {percent(scores['trivial_accuracy'])}."
    )


def _levels(rules: RuleAssessment) -> pd.DataFrame:
    def listed(levels: tuple[float, ...]) -> str:
        shown = ", ".join(number(level, 2) for level in levels[:12])
        return shown + (", ..." if len(levels) > 12 else "")

    levels = rules.model.levels if rules.model.n_links else ()
    rows = [(f"unit {unit}", len(own), listed(own)) for unit, own in enumerate(levels, 1)]
    return pd.DataFrame(rows, columns=["from the top", "levels", "activations"])
