"""The papers behind the methods, for a page to list those that its study used."""

from evoann.study.record import StudyRecord

_DEAP = "Fortin, De Rainville, Gardner, Parizeau and Gagné (2012). DEAP: Evolutionary algorithms made easy. JMLR 13."
_BY_METHOD = {
    "ga-classic": _DEAP,
    "ga": "Montana and Davis (1989). Training feedforward neural networks using genetic algorithms. IJCAI.",
    "es": "Salimans, Ho, Chen, Sidor and Sutskever (2017). Evolution strategies as a scalable alternative to reinforcement learning. arXiv:1703.03864.",
    "cma": "Hansen (2016). The CMA evolution strategy: A tutorial. arXiv:1604.00772.",
    "de": "Storn and Price (1997). Differential evolution: A simple and efficient heuristic for global optimization over continuous spaces. Journal of Global Optimization 11.",
    "neat": "Stanley and Miikkulainen (2002). Evolving neural networks through augmenting topologies. Evolutionary Computation 10.",
    "anneal": "Kirkpatrick, Gelatt and Vecchi (1983). Optimization by simulated annealing. Science 220.",
    "backprop": "Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors. Nature 323.",
    "adam": "Kingma and Ba (2015). Adam: A method for stochastic optimization. ICLR.",
    "rprop": "Riedmiller and Braun (1993). A direct adaptive method for faster backpropagation learning: The RPROP algorithm. ICNN.",
    "lbfgs": "Liu and Nocedal (1989). On the limited memory BFGS method for large scale optimization. Mathematical Programming 45.",
    "ppo": "Schulman, Wolski, Dhariwal, Radford and Klimov (2017). Proximal policy optimization algorithms. arXiv:1707.06347.",
    "sac": "Haarnoja and others (2018). Soft actor-critic algorithms and applications. arXiv:1812.05905.",
    "forest": "Breiman (2001). Random forests. Machine Learning 45.",
    "som": "Kohonen (1982). Self-organized formation of topologically correct feature maps. Biological Cybernetics 43.",
}
_ALWAYS = [
    "Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.",
    "Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6.",
    "Hansen, Auger, Ros, Mersmann, Tušar and Brockhoff (2021). COCO: A platform for comparing continuous optimizers in a black-box setting. Optimization Methods and Software 36.",
]
_SEVERAL_PROBLEMS = "Benavoli, Corani and Mangili (2016). Should we really use post-hoc tests based on mean-ranks? JMLR 17."


def references(record: StudyRecord) -> list[str]:
    methods = [f"{x}: {_BY_METHOD[x]}" for x in record.trials["method"].unique() if x in _BY_METHOD]
    return methods + _ALWAYS + [_SEVERAL_PROBLEMS] * (len(record.datasets) > 1)
