"""A user's game: a function that scores a network."""

from collections.abc import Callable

import numpy as np

from evoann.control.in_python import PythonTask
from evoann.control.spaces import Space
from evoann.control.task import Episodes, Policies
from evoann.errors import InputError
from evoann.network.circuit import Stepper
from evoann.network.names import Output
from evoann.training.description import Unit


class NetworkFitness(PythonTask):
    """A game of your own, in which a function scores a network.

    Give it to `Policy.fit`, `fit` or `compare` as the task. Its cost is counted in games.

    Parameters
    ----------
    play : callable
        `play(network)` returns a score, and higher is better. `network(inputs)` returns the
        outputs for one row of inputs, or for several rows in turn. `network.reset()` clears the
        memory of a recurrent network.
    inputs : int
        The number of inputs.
    outputs : int
        The number of outputs.
    output : str, default "linear"
        The activation of the output units, such as "tanh", "sigmoid" or "softmax".
    noisy : bool, optional
        Whether one network's score varies from game to game. By default a few networks play
        twice to find out, and a network that reaches `solved_at` plays again before it is believed.
    solved_at : float, optional
        The mean score at which the game is solved. Under the automatic budget, training stops
        there.

    Attributes
    ----------
    name : str
        The function's name, which reports use.

    Examples
    --------
    >>> import evoann
    >>> def play(network):
    ...     return -abs(network([1.0])[0] - 2)
    >>> game = evoann.NetworkFitness(play, inputs=1, outputs=1, solved_at=-0.1)
    >>> evoann.Policy(n_jobs=1).fit(game).score() >= -0.1
    True
    """

    unit = Unit("game", "games")
    step_limit, has_steps, budgets = 1, False, (20_000, 10_000)

    def __init__(
        self,
        play: Callable[[Stepper], float],
        inputs: int,
        outputs: int,
        *,
        output: Output = "linear",
        noisy: bool | None = None,
        solved_at: float | None = None,
    ) -> None:
        if not (callable(play) and all(isinstance(x, int) and x > 0 for x in (inputs, outputs))):
            raise InputError(
                "NetworkFitness takes a function, and its numbers of inputs and outputs."
            )
        self.game, self.name = play, getattr(play, "__name__", "game").strip("<>")
        self.observations, self.actions = Space.box(inputs), Space.box(outputs)
        self.output, self.solved_at = output, solved_at
        self.is_noisy, self.scaling = noisy, np.empty((2, 0), np.float32)  # type: ignore[assignment]

    def identity(self) -> object:
        settings = self.output, self.is_noisy, self.solved_at
        return self.game, self.observations, self.actions, *settings

    def play_here(
        self, policies: Policies, limit: int, players: np.ndarray, seeds: np.ndarray
    ) -> Episodes:
        scores = np.empty(len(players))
        for at, player in enumerate(players.tolist()):
            score = self.game(Stepper(policies.circuit, policies.weights[player], policies.scaling))
            if score is None or np.size(score) != 1:
                raise InputError(
                    f"{self.name} returned no score, but {score!r}. Return one number; higher is "
                    "better."
                )
            scores[at] = np.asarray(score, float).item()
        return Episodes(scores, np.ones(len(players)), scores)
