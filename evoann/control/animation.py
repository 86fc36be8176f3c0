"""`evoann.play`: one episode of a policy, as an animated GIF."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from evoann.control.built_in import CompiledTask
from evoann.control.controller import Controller
from evoann.control.drawing import draw
from evoann.control.in_python import Copies, GymnasiumTask, make_gymnasium
from evoann.control.policy import stored_task
from evoann.control.problem import TESTING, seeds_for
from evoann.control.sources import task_of
from evoann.errors import InputError
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.storage.writing import atomic_path

MOST_STEPS = 1000
_EVERY, _MILLISECONDS = 2, 40


class Played(NamedTuple):
    task: str
    steps: int
    total: float
    """The return."""


def play(policy: Any, out: str | os.PathLike[str], *, task: Any = None, seed: int = 0) -> Played:
    """Write an episode, or its first 1,000 steps. `policy` is a `Policy` or its file.

    `task` is by default the one that it was trained on. An environment of your own must render
    with render_mode="rgb_array".
    """
    check_file(Path(out), "animation", [policy])
    if not isinstance(model := model_of(policy), Controller):
        raise InputError(f"Only a policy can play, and this is a {model.kind} model.")
    chosen = task_of(task) if task else getattr(policy, "_task", None) or stored_task(model)
    model.check(chosen)
    frames, played = [], Played(chosen.name, 0, 0.0)
    for played, picture in _episode(model, chosen, seed):
        if picture:
            caption = f"{played.task}   step {played.steps:,}   return {played.total:,.0f}"
            ImageDraw.Draw(picture).text((10, 8), caption, "#5d6877", font_size=14)
            frames.append(picture.quantize(32, Image.Quantize.FASTOCTREE))
    pauses = [_MILLISECONDS] * (len(frames) - 1) + [1000]
    with atomic_path(out) as draft:
        options = {"append_images": frames[1:], "duration": pauses, "comment": "evoann"}
        frames[0].save(draft, "GIF", save_all=True, loop=0, **options)
    return played


def _episode(model: Controller, task: Any, seed: int) -> Iterator[tuple[Played, Any]]:
    if isinstance(task, GymnasiumTask) and task.is_named:
        task = GymnasiumTask(partial(make_gymnasium, task.name, render_mode="rgb_array"))
    if not task.has_steps:
        raise InputError("A game of your own has nothing to draw.")
    copies, network, total = task.environments(1), model.network(), 0.0
    seen = copies.reset(np.zeros(1, int), seeds_for(TESTING, seed, 0, 1))
    yield Played(task.name, 0, 0.0), _picture(task, copies)
    for steps in range(1, MOST_STEPS + 1):
        seen, rewards, terminated, truncated = copies.step(network(seen))
        total, is_last = total + float(rewards[0]), terminated[0] or truncated[0]
        is_shown = is_last or steps % _EVERY == 0
        yield Played(task.name, steps, total), is_shown and _picture(task, copies)
        if is_last:
            return


def _picture(task: Any, copies: Any) -> Image.Image:
    if isinstance(task, CompiledTask):
        return draw(task.code, copies.state[:, 0])
    assert isinstance(copies, Copies)
    environment = copies.members[0]
    if getattr(environment, "render_mode", None) != "rgb_array":
        raise InputError(f'To be drawn, {task.name} must be made with render_mode="rgb_array".')
    try:
        picture = Image.fromarray(environment.render())
    except Exception as error:
        raise InputError(f"{task.name} cannot be drawn: {error}") from error
    picture.thumbnail((480, 480))
    return picture
