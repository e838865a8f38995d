"""The split of  min F(Ax) + J(x)  that needs only the two proxes and one factorisation."""

import numpy as np

from theory.algorithms.admm.splitting import Block, Split
from theory.matrices.operator import Operator
from theory.numerics.arithmetic import Array
from theory.terms.term import Term

SHARE = 0.3  # of |A|: about a typical singular value. Half or twice it does nearly as well


class GraphForm(Split):
    """Two copies of (x, z/unit): one keeps to z = Ax, and the other meets J(x) + F(z).

    The projection onto z = Ax does not depend on rho. `unit` gives x and z like sizes.
    """

    def __init__(self, A: Operator, J: Term, F: Term) -> None:
        self._A, self._J, self._F, self.unit = A, J, F, SHARE * A.norm or 1.0
        terms = Block(self._prox, -1)
        terms.convex = J.convex and F.convex
        terms.max_lam = float(min(np.min(J.max_lam), np.min(F.max_lam) / self.unit**2))
        super().__init__([Block(self._projection), terms], np.zeros(sum(A.shape)))

    def solution(self, blocks: list[Array]) -> Array:
        return blocks[-1][: self._A.shape[1]]

    def _projection(self, h: Array, lam: float) -> Array:
        A, (x, w) = self._A, np.split(h, self._A.shape[1:])
        x = x + A.ridge_solve(self.unit * w - A @ x, self.unit**2)
        return np.concatenate([x, A @ x / self.unit])

    def _prox(self, h: Array, lam: float) -> Array:
        x, w = np.split(h, self._A.shape[1:])
        z = self._F.prox(self.unit * w, lam * self.unit**2)
        return np.concatenate([self._J.prox(x, lam), z / self.unit])
