"""What AMP reads off the rows under any loss or channel: the score g, and its means."""

from typing import Protocol

import numpy as np

from theory.models.output_step import Score
from theory.numerics.arithmetic import Array, rms


class Scorer(Protocol):
    def score(self, omega: Array, V: float) -> tuple[Array, Array]: ...


def scored(fit: Scorer, omega: Array, V: float) -> tuple[Array, Score]:
    """g, and its means."""
    g, precisions = fit.score(omega, V)
    precision = float(precisions.mean())
    if not getattr(fit, "convex", True) and (width := V * rms(g) * len(g) ** (-1 / 7) / 2):
        # The prox may jump, which only differences see. These are exact to fourth order.
        rises = [(fit.score(omega + k * width, V)[0]).mean() for k in (-2, -1, 1, 2)]
        precision = float(np.dot(rises, [-1, 8, -8, 1])) / (12 * width)
    return g, Score(V, precision, rms(g) ** 2)
