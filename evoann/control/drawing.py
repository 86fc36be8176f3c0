"""A picture of each built-in task's state."""

from math import cos, sin

import numpy as np
from PIL import Image, ImageDraw

from evoann.control.kernels import physics

SIZE, _SHARPNESS = (480, 270), 2
_INK, _RULE, _WARM, _COOL = "#1d2530", "#b9c0ca", "#d55e00", "#0072b2"

Point = tuple[float, float]


class _Canvas:
    """A picture drawn in the task's own units, with `centre` in the middle and `width` across."""

    def __init__(self, centre: Point, width: float) -> None:
        self.image = Image.new("RGB", (SIZE[0] * _SHARPNESS, SIZE[1] * _SHARPNESS), "white")
        self.pen, self.centre = ImageDraw.Draw(self.image), centre
        self.scale = self.image.width / width

    def _pixel(self, point: Point) -> Point:
        x, y = (self.scale * (a - b) for a, b in zip(point, self.centre, strict=True))
        return self.image.width / 2 + x, self.image.height / 2 - y

    def line(self, points: list[Point], colour: str, pixels: int) -> None:
        self.pen.line(list(map(self._pixel, points)), colour, pixels * _SHARPNESS, "curve")

    def dot(self, point: Point, colour: str, pixels: float) -> None:
        (x, y), radius = self._pixel(point), pixels * _SHARPNESS / 2
        self.pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    def rod(self, hinge: Point, length: float, angle: float, colour: str) -> Point:
        """`angle` is clockwise from upright. Returns the far end."""
        end = hinge[0] + length * sin(angle), hinge[1] + length * cos(angle)
        self.line([hinge, end], colour, 8)
        self.dot(end, colour, 8)
        self.dot(hinge, _INK, 10)
        return end


def draw(task: int, state: np.ndarray) -> Image.Image:
    x = state.tolist()
    if task == physics.PENDULUM:
        canvas = _Canvas((0, 0), 5)
        canvas.dot(canvas.rod((0, 0), 1, -x[0], _WARM), _WARM, 24)
    elif task == physics.ACROBOT:
        canvas = _Canvas((0, 0), 8)
        canvas.line([(-2.5, 1), (2.5, 1)], _RULE, 1)
        canvas.rod(canvas.rod((0, 0), -1, -x[0], _COOL), -1, -x[0] - x[1], _WARM)
    elif task in (physics.MOUNTAIN_CAR, physics.CONTINUOUS_CAR):
        canvas, goal = _Canvas((-0.3, 0.1), 2.0), 0.5 if task == physics.MOUNTAIN_CAR else 0.45
        canvas.line([(at, sin(3 * at) / 3) for at in np.linspace(-1.2, 0.6, 80)], _RULE, 3)
        canvas.line([(goal, sin(3 * goal) / 3), (goal, sin(3 * goal) / 3 + 0.15)], _COOL, 3)
        canvas.dot((x[0], sin(3 * x[0]) / 3 + 0.045), _WARM, 20)
    else:
        canvas = _Canvas((0, 0.5), 5.4)
        canvas.line([(-2.4, -0.17), (2.4, -0.17)], _RULE, 3)
        canvas.line([(x[0] - 0.35, 0), (x[0] + 0.35, 0)], _INK, 26)
        canvas.rod((x[0] - 0.15 * (task != physics.CART_POLE), 0.1), 1, x[2], _WARM)
        if task != physics.CART_POLE:  # The short pole is drawn at three times its length.
            canvas.rod((x[0] + 0.15, 0.1), 0.3, x[4], _COOL)
    return canvas.image.reduce(_SHARPNESS)
