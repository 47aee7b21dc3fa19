"""t-SNE's repulsion in two dimensions, by the smooth particle mesh method.

The repulsion on a point is −½ times the gradient of the potential φ(y) = Σⱼ 1/(1 + ‖y − yⱼ‖²). The points are
spread on a grid with cubic B-splines, and one FFT convolution gives the spline coefficients of φ.
"""

import math

import numpy as np
from scipy import fft

from fewdims.kernels.buffers import round_up, spans
from fewdims.matrix import pool
from fewdims.typing import FloatArray

from .forces import Forces

# The kernel is about 1 wide. At the usual spacing the forces are right to a few per cent, as openTSNE's are.
# A small map affords a finer grid, and a huge one gets a coarser.
_USUAL_SPACING, _FINEST_SPACING = 0.4, 0.1
_FINE_NODES, _MOST_NODES = 96, 2048
_MARGIN_NODES = 5
_TASK_NODES = 2**15


class Mesh:
    """It keeps the kernel's spectrum from one iteration to the next."""

    def __init__(self, forces: Forces) -> None:
        self.forces = forces
        self.layout: tuple[float, int, int] | None = None
        self.spectrum: FloatArray = np.empty(0)

    def repel(self, points: FloatArray, out: FloatArray) -> float:
        """Fill ``out`` with Σⱼ (yᵢ − yⱼ)/(1 + s)², and return the sum of 1/(1 + s) over pairs i ≠ j."""
        positions = np.ascontiguousarray(points.T)
        positions -= positions.min(axis=1, keepdims=True)
        extents = positions.max(axis=1).tolist()
        if not math.isfinite(sum(extents)):
            raise FloatingPointError("The map diverged. Lower the learning rate.")
        spacing = _spacing(max(extents))
        height, width = (_side(extent / spacing) for extent in extents)
        if self.layout != (spacing, height, width):
            self.layout, self.spectrum = (spacing, height, width), _kernel_spectrum(spacing, height, width)
        positions = np.stack(list(positions / spacing + 1), axis=1)
        density = np.zeros((height, width), np.float32)
        self.forces.spread(positions, density)
        potential = self._convolved(density)
        self.forces.slopes(positions, potential, out)
        out *= -0.5 / spacing
        # The true forces sum to 0.
        for along_axis in out.T:
            along_axis -= along_axis.mean()
        return float(np.vecdot(density, potential).sum(dtype=np.float64)) - len(points)

    def _convolved(self, density: FloatArray) -> FloatArray:
        """Padding to twice the size stops the convolution from wrapping. Rows of padding are skipped."""
        height, width = density.shape
        spectrum, potential = np.empty((height, width + 1), np.complex64), np.empty_like(density)

        def transform(rows: slice) -> None:
            spectrum[rows] = fft.rfft(density[rows], 2 * width, axis=1)

        def convolve(columns: slice) -> None:
            product = fft.fft(spectrum[:, columns], 2 * height, axis=0)
            product *= self.spectrum[:, columns]
            spectrum[:, columns] = fft.ifft(product, axis=0, overwrite_x=True)[:height]

        def transform_back(rows: slice) -> None:
            potential[rows] = fft.irfft(spectrum[rows], 2 * width, axis=1)[:, :width]

        pool.each(transform, spans(height, width, _TASK_NODES))
        pool.each(convolve, spans(width + 1, height, _TASK_NODES))
        pool.each(transform_back, spans(height, width, _TASK_NODES))
        return potential


def _spacing(extent: float) -> float:
    """The usual spacing times a power of two, so that it seldom changes."""
    wanted = max(min(extent / _FINE_NODES, _USUAL_SPACING), _FINEST_SPACING, extent / _MOST_NODES)
    return _USUAL_SPACING * 2.0 ** math.ceil(math.log2(wanted / _USUAL_SPACING))


def _side(extent_in_nodes: float) -> int:
    return fft.next_fast_len(round_up(int(extent_in_nodes) + _MARGIN_NODES, 8), real=True)


def _kernel_spectrum(spacing: float, height: int, width: int) -> FloatArray:
    """The kernel's real spectrum on the padded grid, with the blur of the two splines divided out."""
    x, y = (spacing * np.arange(side + 1) for side in (height, width))
    x_blur, y_blur = (((2 + np.cos(np.linspace(0, np.pi, side + 1))) / 3) ** 2 for side in (height, width))
    # The transform of an even function is the cosine transform of its first quadrant.
    quadrant = fft.dctn(1 / (1 + x[:, None] ** 2 + y**2), type=1) / (x_blur[:, None] * y_blur)
    return np.concatenate([quadrant, quadrant[-2:0:-1]], dtype=np.float32)
