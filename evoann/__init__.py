"""Does evolution or backpropagation train this network better, and at what cost?

Start with `compare`, which answers that on a table, a control task, a function or a PyTorch
module. `fit` trains one model on any of them. `minimize` searches a function, and `Policy` learns a
control task. The learners and their settings are in `evoann.learners`.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("errors", "learners")]  # These are modules.
