"""How often a comparison with all defaults decides each question, on real tables."""

import measure
from accuracy import TABLES

import evoann
from evoann.data.sources import is_built_in

MORE = {
    "penguins_raw.csv": {"target": "Species"},
    "german.data": {"target": 21},
    "labor.arff": {},
    "weather.nominal.arff": {},
    "monks-1.test": {"target": 1},
    "monks-2.test": {"target": 1},
    "AirQualityUCI.csv": {"target": "C6H6(GT)"},
}

if __name__ == "__main__":
    args, rows = measure.arguments(__doc__), []
    tables = {name: options for name, options in (TABLES | MORE).items() if not is_built_in(name)}
    for name, options in list(tables.items())[: 1 if args.quick else None]:
        answers = evoann.compare(args.data / "tables" / name, **options).answers()
        cells = {
            one.question: f"{one.outcome}: {one.estimate:.2g} ({one.low:.2g} to {one.high:.2g})"
            for one in answers.itertuples()
        }
        rows.append({"table": name} | cells)
    measure.print_table("Answers", rows)
    for question in ("score", "cost", "seconds"):
        decided = [not row[question].startswith("undecided") for row in rows]
        measure.print_count(f"{question} is decided", decided)
