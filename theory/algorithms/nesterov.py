"""The momentum that FISTA and accelerated ADMM share."""

from theory.numerics.arithmetic import Number


def momentum(t: Number) -> tuple[Number, Number]:
    """The next t, and the multiple of the last step to add. The sequence starts at t = 1."""
    t_next = (1 + (1 + 4 * t**2) ** 0.5) / 2
    return t_next, (t - 1) / t_next
