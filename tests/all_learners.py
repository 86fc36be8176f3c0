"""Every built-in learner, and a few whose settings take other paths through the code."""

from evoann.learners import CMA, GA, LEARNERS, Backprop, ClassicGA
from evoann.training.protocols import CaseProblem, DifferentiableProblem

ALL_LEARNERS = [
    *(learner() for learner in LEARNERS.values() if learner.__module__.startswith("evoann.")),
    CMA(covariance="diagonal"),
    GA(select="selRoulette", mate="cxBlend", mutate="mutGaussian"),
    ClassicGA(select="selLexicase", mate="cxBlend", mutate="mutGaussian"),
    Backprop(batch_size=1),
]
ON_ROWS = {DifferentiableProblem, CaseProblem}
