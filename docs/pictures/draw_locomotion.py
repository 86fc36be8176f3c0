"""Draws the pictures of the page on Box2D and MuJoCo. It takes about a CPU hour.

The argument is a folder for the four comparisons. Those that it already holds are not run again.
"""

import sys
from functools import partial
from pathlib import Path

import gymnasium

import evoann

HERE, FOLDER = Path(__file__).parent, Path(sys.argv[1])

for task in ("Hopper-v5", "HalfCheetah-v5", "LunarLander-v3", "Swimmer-v5"):
    if not (FOLDER / task).exists():
        evoann.compare(task, out=FOLDER / task)
    figure = evoann.Results(FOLDER / task).plot_curves(error="validation", against="cost")
    figure.savefig(HERE / f"{task.partition('-')[0].lower()}.png", dpi=100)

small = {"width": 320, "height": 200, "max_episode_steps": 150, "camera_name": "track"}
camera = partial(gymnasium.make, "HalfCheetah-v5", render_mode="rgb_array", **small)
cheetah = evoann.Policy(budget=1_000_000, random_state=1).fit("HalfCheetah-v5")
evoann.play(cheetah, HERE / "cheetah.gif", task=camera)
