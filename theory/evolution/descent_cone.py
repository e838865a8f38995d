"""The boundary of exact recovery from J's slopes at the signal:

    alpha = min over kappa of E dist^2(Z, kappa dJ(x0))

For convex J this is the phase boundary. Otherwise it is where exact recovery is locally stable.
"""

import math
from typing import NamedTuple

import numpy as np

from theory.base.errors import InputError
from theory.evolution.averages import bulk, on_knots
from theory.evolution.moments import density, mass_and_square
from theory.models.prior import Prior
from theory.models.slabs import Samples
from theory.numerics.arithmetic import Arithmetic, Array, Number, exp
from theory.numerics.quadrature import integrate
from theory.numerics.roots import increasing_root
from theory.terms.penalty import Penalty
from theory.terms.shape import Shape

_NEGLIGIBLE = 1e-14  # of the signal, outside the penalty's domain


class _Slopes(NamedTuple):
    smooth_weight: Number  # of the entries at which J has a derivative
    mean_square: Number  # of that derivative, over all entries
    sides: list[tuple[Number, Number]]  # each side of each kink: weight, and slope away from it


def cone_alpha(penalty: Penalty, prior: Prior, arithmetic: Arithmetic) -> Number:
    smooth_weight, mean_square, sides = _slopes(penalty, prior, arithmetic)
    sides = [(weight, slope) for weight, slope in sides if slope < math.inf]
    if mean_square == math.inf or any(slope == -math.inf for _, slope in sides):
        sides, mean_square = [(weight, 0) for weight, _ in sides], 0  # only kappa = 0 is finite

    def distance(kappa: Number) -> list[Number]:
        """E dist^2, and its first two derivatives in kappa."""
        total = [smooth_weight + kappa**2 * mean_square, 2 * kappa * mean_square, 2 * mean_square]
        for weight, slope in sides:
            edge = kappa * slope
            tail, square = mass_and_square(edge, math.inf, math.inf, -edge, 1, arithmetic)
            first = -2 * slope * (density(edge, arithmetic) - edge * tail)
            total = [
                t + weight * v
                for t, v in zip(total, (square, first, 2 * slope**2 * tail), strict=True)
            ]
        return total

    kappa = arithmetic.number(0)
    if distance(kappa)[1] < 0:
        unit = 1 / min(slope for _, slope in sides if slope > 0)
        kappa = increasing_root(
            lambda k: tuple(distance(k)[1:]), kappa, 60 * unit, unit, arithmetic
        )
    return min(distance(kappa)[0], arithmetic.number(1))


def _slopes(penalty: Penalty, prior: Prior, arithmetic: Arithmetic) -> _Slopes:
    shape = penalty.shape(None, arithmetic)
    weights, means, variances = prior.components(arithmetic)
    wide = variances > 0
    knots = [knot.x for knot in shape.knots]
    chances, atoms = weights[~wide], on_knots(means[~wide], knots, prior)
    if prior.slab:
        more, places, _ = prior.slab.atoms(penalty.knots)
        if isinstance(prior.slab, Samples):  # the nodes of a density are where they were put
            places = on_knots(places, knots, prior)
        chances, atoms = (
            np.append(chances, prior.slab_weight * more / more.sum()),
            np.append(atoms, places),
        )
    left, right = shape.subgradient(atoms)
    inside, square = _over_gaussians(shape, weights[wide], means[wide], variances[wide] ** 0.5)
    smooth, kinked = left == right, (left != right) & (left == left)
    if (outside := 1 - inside - chances[smooth | kinked].sum()) > _NEGLIGIBLE * len(
        chances
    ) ** 0.5 + _NEGLIGIBLE:
        raise InputError(
            f"{float(outside):.3g} of the signal lies where the penalty {penalty.formula} is "
            "infinite, so no alpha recovers it"
        )
    kinked |= smooth & (abs(left) == math.inf)
    smooth &= ~kinked
    sides = [
        *zip(chances[kinked], right[kinked], strict=True),
        *zip(chances[kinked], -left[kinked], strict=True),
    ]
    number = arithmetic.number
    return _Slopes(
        number(inside + chances[smooth].sum()),
        number(square + (chances[smooth] * left[smooth] ** 2).sum()),
        [(number(weight), number(slope)) for weight, slope in sides],
    )


def _over_gaussians(shape: Shape, weights: Array, means: Array, spreads: Array) -> Array:
    """Their weight inside the domain, and their share of E J'^2."""
    arithmetic, totals = shape.arithmetic, shape.arithmetic.array([0, 0])
    for arc in shape.arcs if len(weights) else ():
        lo, hi = ((end.x - means[:, None]) / spreads[:, None] for end in (arc.lo, arc.hi))

        def integrands(u: Array, row: Array, slope: "Number" = arc.slope) -> list[Array]:
            weight = weights[row] * exp(-u * u / 2) / arithmetic.sqrt(2 * arithmetic.pi)
            return [weight, weight * slope(means[row] + spreads[row] * u) ** 2]

        edges = np.minimum(np.maximum(bulk(arithmetic), lo), hi)
        with np.errstate(over="ignore", invalid="ignore"):
            totals = totals + integrate(integrands, edges, arithmetic).totals
    return totals
