"""The gradient of an image, and the fast transform that diagonalises D^T D."""

import numpy as np
from scipy import fft

from theory.base.threads import cached_property
from theory.matrices.operator import Operator
from theory.numerics.arithmetic import Array, Number

BOUNDARIES = ("reflecting", "periodic")


class Differences(Operator):
    """Forward differences of a flattened image: first the vertical ones, then the horizontal.

    Across a reflecting boundary the difference is zero; across a periodic one it wraps round.
    """

    def __init__(self, height: int, width: int, boundary: str = "reflecting") -> None:
        self.grid, self.periodic = (height, width), boundary == "periodic"
        self.shape = (2 * height * width, height * width)

    def __matmul__(self, x: Array) -> Array:
        width, result = self.grid[1], np.empty_like(x, shape=(2, *x.shape))
        down, across = result
        np.subtract(x[width:], x[:-width], out=down[:-width])
        np.subtract(x[1:], x[:-1], out=across[:-1])
        down[-width:] = x[:width] - x[-width:] if self.periodic else 0
        across[width - 1 :: width] = x[::width] - x[width - 1 :: width] if self.periodic else 0
        return result.reshape(-1, *x.shape[1:])

    def transposed_times(self, z: Array) -> Array:
        width, (down, across) = self.grid[1], z.reshape(2, -1, *z.shape[1:])
        result = np.empty_like(across)
        np.subtract(across[:-1], across[1:], out=result[1:])
        first, last = slice(None, None, width), slice(width - 1, None, width)
        result[first] = (across[last] if self.periodic else 0) - across[first]
        result[width:] += down[:-width]
        result[:-width] -= down[:-width]
        if self.periodic:
            result[:width] += down[-width:]
            result[-width:] -= down[-width:]
        else:
            result[last] += across[last]
        return result

    @cached_property
    def norm(self) -> float:
        return float(np.sqrt(sum(side.max() for side in self._eigenvalues_by_side)))

    @cached_property
    def _eigenvalues_by_side(self) -> list[Array]:
        angle = np.pi if self.periodic else np.pi / 2
        return [4 * np.sin(angle * np.arange(n) / n) ** 2 for n in self.grid]

    def eigenvalues(self) -> Array:
        """Those of D^T D, laid out as `spectrum` is."""
        return np.add.outer(*self._eigenvalues_by_side)

    def spectrum(self, x: Array) -> Array:
        """The coefficients of x in an orthonormal basis of eigenvectors."""
        return (fft.fftn if self.periodic else fft.dctn)(x.reshape(self.grid), norm="ortho")

    def smooth(self, x: Array, strength: Number) -> Array:
        """(I + strength D^T D)^-1 x."""
        forward = fft.rfftn if self.periodic else fft.dctn
        # Rows an odd number of cache lines apart: at a power of two, a column evicts itself.
        (height, width), per_line = self.grid, 64 // x.itemsize
        work = np.empty((height, (-(-width // per_line) | 1) * per_line), x.dtype)[:, :width]
        work[:] = x.reshape(self.grid)
        coefficients = forward(work, overwrite_x=True)
        down, across = (strength * side.astype(x.dtype) for side in self._eigenvalues_by_side)
        coefficients /= np.add.outer(1 + down, across[: coefficients.shape[1]])
        inverse = fft.irfftn if self.periodic else fft.idctn
        return inverse(coefficients, s=self.grid, overwrite_x=True).ravel()
