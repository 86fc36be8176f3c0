"""Training error of our GA after 10,000 evaluations, against the peers' after 20,000.

The seven PROBEN1 classification problems, standardised, with 8 hidden sigmoid units and sigmoid
outputs. Figures are 100 x MSE. evoann has its shipped defaults. Each peer has the best settings of
a small sweep on card1, glass1 and soybean1, where a small population mattered most. DEAP, PyGAD
and mlrose-ky score their genomes on evoann's kernel, which changes only how long they take.

Every peer runs one seed. The best of them on a problem then runs five, as evoann does, and the
medians are compared. `--every-seed` gives all the peers five.
"""

from pathlib import Path
from statistics import median

import measure
import ours
from joblib import Parallel, delayed
from peers import deap, evosax, evotorch, mlrose, pygad
from workloads import PROBEN1_CLASSIFICATION, Workload, proben1

from evoann.learners import GA

PEER_POPULATION = 20


def contest(data: Path, name: str, evaluations: int, n_seeds: int, every_seed: bool) -> dict:
    work = Workload(name, *proben1(data, name, standardise=True)[0], (8,), PEER_POPULATION)
    fitness = ours.objective(work, n_jobs=1).evaluate
    searches = {
        "evosax": evosax.ga(work, "usual"),
        "EvoTorch": evotorch.ga(work),
        "DEAP": deap.ga(work, fitness),
        "PyGAD": pygad.ga(work, fitness),
        "mlrose-ky": mlrose.ga(work, fitness),
    }

    def peer_error(peer: str, seed: int) -> float:
        # Some leave their elite unscored, and so get more generations.
        generations = round(2 * evaluations / per_generation[peer])
        return 100 * searches[peer](generations, seed).error

    def own_error(seed: int) -> float:
        fit = ours.fit(work, GA(), evaluations, n_jobs=1, seed=seed)
        return 100 * fitness(fit.genome[None])[0]

    per_generation = {
        peer: search(2).evaluations - search(1).evaluations for peer, search in searches.items()
    }
    errors = {peer: [peer_error(peer, 0)] for peer in searches}
    for peer in searches if every_seed else [min(errors, key=errors.__getitem__)]:
        errors[peer] += [peer_error(peer, seed) for seed in range(1, n_seeds)]
    medians = {peer: median(found) for peer, found in errors.items()}
    own = median(map(own_error, range(n_seeds)))
    return {"problem": name, "evoann": own} | medians | {"ratio": own / min(medians.values())}


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--every-seed", action="store_true", help="takes about three times as long")
    args = parser.parse_args()
    names = PROBEN1_CLASSIFICATION[: 1 if args.quick else None]
    evaluations, n_seeds = (300, 2) if args.quick else (10_000, 5)
    rows = Parallel(n_jobs=-1)(
        delayed(contest)(args.data, name, evaluations, n_seeds, args.every_seed) for name in names
    )
    title = f"100 x training MSE: evoann after {evaluations:,} evaluations, peers after twice that"
    measure.print_table(title, rows)
    measure.print_count("At or below the best peer", [row["ratio"] <= 1 for row in rows])
    measure.print_machine("evosax", "evotorch", "deap", "pygad", "mlrose-ky")


if __name__ == "__main__":
    main()
