"""ADMM on one channel of an image, steered and stopped by the duality gap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from theory.algorithms.admm.single_pass import Iterate, point_at, take_pass
from theory.algorithms.admm.splitting import Block, Split
from theory.algorithms.loop import iterate
from theory.base.progress import progress_bar
from theory.base.threads import cached_property
from theory.checks.image_gap import Gap, image_gap
from theory.matrices.differences import Differences
from theory.numerics.arithmetic import Array, clip
from theory.terms.roughness import Quadratic, Roughness, inner, lengths

RELAXATION = 1.8
SINGLE_GAP, SINGLE_STEPS = 1e-5, 300  # as far as float32, at half the cost, is taken
NEGLIGIBLE_WEIGHT = 1e-16


@dataclass(frozen=True, eq=False)
class Plane:
    """min |x - f|^2/2 + g(z)  subject to  Dx = z,  for a flattened image f."""

    f: Array
    D: Differences
    g: Roughness

    @cached_property
    def split(self) -> Split:
        """g is even, so the second block may be -z, which saves changes of sign."""
        f, D = self.f, self.D

        def fit(target: Array, rho: float) -> Array:
            pulled = D.T @ target
            pulled *= rho
            pulled += f
            return D.smooth(pulled, rho)

        zero = np.broadcast_to(f.dtype.type(0), D.shape[0])
        return Split([Block(matrix=D, minimise=fit), Block(self.g)], zero)

    def gap(self, x: Array, p: Array) -> Gap:
        """For any x and any p."""
        return image_gap(self.f, self.D, self.g, x, self.D @ x, self.g.feasible(p))


class ImageState(NamedTuple):
    point: Iterate
    rho: float
    steps: int = 0
    gap: Gap = Gap(1.0, 1.0, 0.0)

    @property
    def x(self) -> Array:
        return self.point.blocks[0]


@dataclass(frozen=True)
class ImageADMM:
    """From zero, with the FFT or the DCT for the first line:

        x <- (I + rho D^T D)^-1 (f + rho D^T (z - u))
        z <- prox of g/rho at Dx + u
        u <- u + Dx - z

    A given rho means exactly that, and for total variation it is the split Bregman method.
    Left out, steps are over-relaxed and rho keeps the two parts of the gap in proportion.
    """

    rho: float | None = None

    def start(self, plane: Plane, x: Array | None = None) -> ImageState:
        x = np.zeros_like(plane.f) if x is None else x
        point = point_at(plane.split, [x, -(plane.D @ x)], plane.split.c)
        typical = float(lengths(plane.D @ plane.f).mean())
        return ImageState(point, self.rho or 2 * plane.g.weight / typical)

    def step(self, plane: Plane, state: ImageState) -> ImageState:
        point, rho = state.point, state.rho
        if self.rho is None and state.steps:
            # A larger rho lowers the gap's second part and raises its first. Changes die away.
            ratio = state.gap.alignment / (3 * state.gap.stationarity + 1e-300)
            factor = clip(ratio**0.2, 1 / 1.3, 1.3) ** min(1, 30 / state.steps)
            point, rho = point._replace(u=point.u / factor), rho * factor
        point = take_pass(plane.split, point, rho, 1 if self.rho else RELAXATION)[0]
        x, Dx = point.blocks[0], point.images[0]
        gap = image_gap(plane.f, plane.D, plane.g, x, Dx, point.u, rho)  # rho u is feasible
        return ImageState(point, rho, state.steps + 1, gap)

    def residuals(self, plane: Plane, old: ImageState, new: ImageState) -> dict[str, float]:
        return {"gap": new.gap.relative}


def denoise_in_place(
    pixels: Array,
    unit: float,
    D: Differences,
    g: Roughness,
    method: ImageADMM,
    steps: int,
    tol: float,
) -> tuple[Gap, int]:
    """Returns the gap of the pixels as they are stored, and the number of steps.

    The work, `g` and the gap are in units in which the pixels have mean 0 and range 1.
    """
    mean = pixels.mean()
    f = (pixels - mean).ravel() / unit
    plane = Plane(f, D, g)
    if g.weight < NEGLIGIBLE_WEIGHT:
        return plane.gap(f, g.subgradient(D @ f)), 0
    if g.flattens(*pixels.shape):
        pixels[:] = mean
        return Gap(inner(f, f) / 2, 0.0, 0.0), 0

    def store(x: Array, p: Array) -> Gap:
        pixels[:] = mean + unit * x.astype(float).reshape(pixels.shape)
        return plane.gap((pixels - mean).ravel() / unit, p.astype(float))

    if isinstance(g, Quadratic) and method.rho is None:
        x = D.smooth(f, 2 * g.weight)
        return store(x, g.subgradient(D @ x)), 0
    # The margins allow for the rounding between the run's gap and the stored one.
    stages = [(plane, steps, margin * tol) for margin in (0.99, 0.5, 0.1)]
    if method.rho is None and 1e-5 < g.weight < 1e2:
        single = Plane(f.astype(np.float32), D, g)
        stages.insert(0, (single, min(steps, SINGLE_STEPS), max(0.99 * tol, SINGLE_GAP)))
    state = method.start(stages[0][0])
    with progress_bar(desc="denoising", unit=" steps") as bar:

        def show(state: ImageState) -> dict[str, float]:
            bar.set_postfix(gap=f"{state.gap.relative:.1e}", refresh=False)
            bar.update()
            return {}

        for problem, until, aim in stages:
            state = iterate(method, problem, state, until - state.steps, aim, show).state
            gap = store(state.x, state.rho * state.point.u)
            if state.steps == steps or gap.relative <= tol:
                break
            u, *blocks = (part.astype(float) for part in (state.point.u, *state.point.blocks))
            state = state._replace(point=point_at(plane.split, blocks, u))
    return gap, state.steps
