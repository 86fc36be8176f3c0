"""What the estimators and `Policy` tell of the run that trained them."""

from typing import Any

import numpy as np
import pandas as pd


class FittedRun:
    def _fitted(self) -> Any:
        """The trained model. It raises if there is none yet."""
        raise NotImplementedError

    @property
    def genome_(self) -> np.ndarray:
        return self._fitted().genome

    @property
    def history_(self) -> pd.DataFrame:
        """The learning curves, against cost and seconds."""
        return self._fitted().history

    @property
    def cost_(self) -> float:
        return self._fitted().training["cost"]

    @property
    def stop_reason_(self) -> str:
        return self._fitted().training["stop_reason"]
