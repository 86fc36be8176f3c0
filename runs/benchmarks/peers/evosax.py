"""evosax, with the whole run in one jitted loop.

The loop is `fori_loop`: `scan` lowers to the same, but would compile again for each length.
"""

from collections.abc import Callable
from typing import Any

import jax
import optax
from evosax import algorithms
from workloads import Run, Workload

from peers import jax_network


def ga(work: Workload, form: str) -> Callable[..., Run]:
    search = algorithms.SimpleGA(work.population, work.genomes()[0], optax.constant_schedule(0.07))
    search.elite_ratio = 0.2
    return _compiled(work, form, search, search.default_params.replace(crossover_rate=0.5))


def de(work: Workload, form: str) -> Callable[..., Run]:
    search = algorithms.DifferentialEvolution(work.population, work.genomes()[0])
    return _compiled(work, form, search, search.default_params)


def es(work: Workload, form: str) -> Callable[..., Run]:
    search = algorithms.Open_ES(
        work.population,
        work.genomes()[0],
        optimizer=optax.adam(0.03),
        std_schedule=optax.constant_schedule(0.05),
    )
    return _compiled(work, form, search, search.default_params, from_mean=True)


def cma(work: Workload, form: str) -> Callable[..., Run]:
    search = algorithms.Sep_CMA_ES(work.population, work.genomes()[0])
    params = search.default_params.replace(std_init=0.3)
    return _compiled(work, form, search, params, from_mean=True)


def _compiled(
    work: Workload, form: str, search: Any, params: Any, from_mean: bool = False
) -> Callable[..., Run]:
    fitness = jax_network.fitness(work, form)

    @jax.jit
    def evolve(key: jax.Array, first: jax.Array, generations: int) -> jax.Array:
        def generation(number: int, state: Any) -> Any:
            ask_key, tell_key = jax.random.split(jax.random.fold_in(key, number))
            genomes, state = search.ask(ask_key, state, params)
            return search.tell(tell_key, genomes, fitness(genomes), state, params)[0]

        start = (first[0],) if from_mean else (first, fitness(first))
        state = search.init(key, *start, params)
        return jax.lax.fori_loop(0, generations, generation, state).best_fitness

    def run(generations: int, seed: int = 0) -> Run:
        error = evolve(jax.random.key(seed), work.genomes(seed), generations)
        return Run((generations + (not from_mean)) * work.population, float(error))

    return run
