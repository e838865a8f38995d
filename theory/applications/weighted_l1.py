"""The prox of  sum weight_i |x_i|,  for the applications that penalise their entries unequally."""

import numpy as np

from theory.numerics.arithmetic import TINY, Array
from theory.terms.penalty import Penalty

_L1 = Penalty("abs(x)")


def weighted_l1_prox(h: Array, lam: float, weights: Array) -> Array:
    """A weight of zero leaves its entry alone."""
    return _L1.prox(h, np.maximum(lam * weights, TINY))
