"""Runs the comparison in the PyTorch guide, and draws its curves. It takes a few minutes."""

import re
from pathlib import Path

HERE = Path(__file__).parent

guide = (HERE.parent / "pytorch.md").read_text(encoding="utf-8")
names = {}
exec(re.findall(r"```py\n(.*?)```", guide, re.DOTALL)[0], names)
names["results"].plot_curves(against="passes").savefig(HERE / "pytorch.png", dpi=100)
