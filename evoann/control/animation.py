"""`evoann.play`: one episode of a policy, as an animated GIF."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing
from ctypes.util import find_library
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from evoann.control.built_in import CompiledTask
from evoann.control.controller import Controller
from evoann.control.drawing import draw
from evoann.control.in_python import VectorTask
from evoann.control.policy import task_for
from evoann.control.problem import TESTING, seeds_for
from evoann.control.sources import task_of
from evoann.control.task import Task
from evoann.errors import InputError
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.storage.writing import atomic_path

MOST_STEPS = 1000
_STEPS_IN_A_FRAME, _MILLISECONDS_A_FRAME = 2, 40
_NO_DISPLAY = (
    "Without a display MuJoCo needs OSMesa or EGL. On Debian or Ubuntu run: apt install "
    "libosmesa6, and set MUJOCO_GL=osmesa."
)


class Played(NamedTuple):
    task: str
    steps: int
    total: float
    """The return."""


def play(policy: Any, out: str | os.PathLike[str], *, task: Any = None, seed: int = 0) -> Played:
    """Write one episode of a policy, or its first 1,000 steps, as an animated GIF.

    Parameters
    ----------
    policy : Policy or path
        A fitted policy, or its file.
    out : path
        The GIF file to write.
    task : str, callable or environment, optional
        Where to play. By default it is the task that the policy was trained on, with the same
        options. An environment of your own must be made with `render_mode="rgb_array"`.
    seed : int, default 0
        Chooses the episode. Training never saw it.

    Returns
    -------
    Played
        A named tuple of the `task`'s name, the `steps` shown, and their `total` reward.

    Examples
    --------
    >>> import evoann
    >>> policy = evoann.Policy(budget=1000).fit("CartPole-v1")
    >>> evoann.play(policy, "cart.gif").task
    'CartPole-v1'
    """
    check_file(Path(out), "animation", [policy])
    if not isinstance(model := model_of(policy), Controller):
        raise InputError(f"Only a policy can play, and this is a {model.kind} model.")
    chosen = task_for(model, task, getattr(policy, "_task", None))
    model.check(chosen)
    frames, played = [], Played(chosen.name, 0, 0.0)
    with _drawable(chosen) as drawable:
        for played, picture in _episode(model, drawable, seed):
            caption = f"{played.task}   step {played.steps:,}   return {played.total:,.0f}"
            pen = ImageDraw.Draw(picture)
            pen.rectangle((0, 0, picture.width, 30), "white")
            pen.text((10, 8), caption, "#5d6877", font_size=14)
            frames.append(picture.quantize(32, Image.Quantize.FASTOCTREE))
    pauses = [_MILLISECONDS_A_FRAME] * (len(frames) - 1) + [1000]
    with atomic_path(out) as draft:
        options = {"append_images": frames[1:], "duration": pauses, "comment": "evoann"}
        frames[0].save(draft, "GIF", save_all=True, loop=0, **options)
    return played


def _drawable(task: Task) -> Task:
    if not task.has_steps:
        raise InputError("A game of your own has nothing to draw.")
    if isinstance(task, VectorTask):
        raise InputError("A vector environment cannot be drawn. Give one environment as the task.")
    if task.is_compiled:
        return task
    options = {**task.options, "render_mode": "rgb_array"}
    if "MuJoCo" in task.for_testing().simulator:
        _choose_mujoco_renderer()
        if "camera_id" not in options:
            # Unless the camera that follows the body is named, a walker can leave the picture.
            options.setdefault("camera_name", "track")
    if not task.is_named:
        return task
    try:
        return task_of(task.name, options).for_testing()
    except InputError as error:
        raise InputError(f"{task.name} cannot be drawn. {error}") from None


def _choose_mujoco_renderer() -> None:
    """MuJoCo's default renderer needs a display, and can crash the process without one."""
    is_set = any(os.environ.get(x) for x in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))
    if is_set or sys.platform != "linux":
        return
    for renderer, library in (("osmesa", "OSMesa"), ("egl", "EGL")):
        if find_library(library):
            os.environ["MUJOCO_GL"] = renderer
            return
    raise InputError(_NO_DISPLAY)


def _episode(model: Controller, task: Task, seed: int) -> Iterator[tuple[Played, Image.Image]]:
    """The frames to show, each with the episode's progress."""
    network, total = model.network(), 0.0
    with closing(task.environments(1)) as copies:
        seen = copies.reset(np.zeros(1, int), seeds_for(TESTING, seed, 0, 1))
        yield Played(task.name, 0, 0.0), _picture(task, copies)
        for steps in range(1, MOST_STEPS + 1):
            seen, rewards, terminated, truncated = copies.step(network(seen))
            total, is_last = total + float(rewards[0]), terminated[0] or truncated[0]
            if is_last or steps % _STEPS_IN_A_FRAME == 0:
                yield Played(task.name, steps, total), _picture(task, copies)
            if is_last:
                return


def _picture(task: Task, copies: Any) -> Image.Image:
    if isinstance(task, CompiledTask):
        return draw(task.code, copies.state[:, 0])
    environment = copies.members[0]
    if getattr(environment, "render_mode", None) != "rgb_array":
        raise InputError(f'To be drawn, {task.name} must be made with render_mode="rgb_array".')
    try:
        picture = Image.fromarray(environment.render())
    except Exception as error:
        remedy = f" {_NO_DISPLAY}" if "MuJoCo" in task.simulator else ""
        raise InputError(f"{task.name} cannot be drawn: {error}.{remedy}") from error
    picture.thumbnail((480, 480))
    return picture
