"""How far out a row lies, and how far is too far."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewdims.typing import FloatArray

from ..monitoring import (
    Limits,
    Subspace,
)

# The false-alarm rate at whose limits the excess is 0.
RATE = 0.01


@dataclass(frozen=True)
class ExcessScale:
    """Puts SPE and T² on one logarithmic scale: 0 at their limits, and about −1 at their medians."""

    limits: FloatArray
    widths: FloatArray

    @classmethod
    def of(cls, statistics: FloatArray, subspace: Subspace) -> "ExcessScale":
        """The cube root of a χ² is nearly normal (Wilson and Hilferty), so its median and MAD set a limit."""
        roots = np.cbrt(statistics[~np.isnan(statistics[:, 0])].clip(max=1e300))
        medians = np.median(roots, axis=0)
        deviations = np.median(np.abs(roots - medians), axis=0) / ndtri(0.75)
        limits = np.maximum(
            (medians + ndtri(1 - RATE / 2) * deviations) ** 3, [max(subspace.rounding, 1e-20), 1]
        )
        widths = np.log(limits / np.maximum(medians**3, limits / np.e))
        # Few rows give only a rough MAD and a rough correction for leverage.
        return cls(limits, np.maximum(widths, 0.2) + 10 / len(roots))

    def excesses(self, statistics: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(statistics / self.limits) / self.widths

    def limits_at(self, excesses: FloatArray) -> Limits:
        return Limits(*(self.limits * np.exp(excesses * self.widths)).tolist())


def tail_cutoff(excesses: FloatArray, support: float, rate: float) -> float:
    """The excess past which rows are outliers, given the sample's in ascending order.

    Ordinary rows may have a long tail, and trimming it would raise false alarms later. So the cutoff follows
    the tail for as long as that thins out steadily, and stops at a gap or before a second mode.
    """

    def count_between(low: float, high: float) -> int:
        return int(np.searchsorted(excesses, high, "right") - np.searchsorted(excesses, low, "right"))

    least = max(0.0, float(excesses[int(support * len(excesses))]))
    if not np.isfinite(least):
        return 1.0
    # Past a light tail, such as normal noise has, a narrower gap sets a fault apart.
    is_light = np.median(excesses) > -1.1 and count_between(0, 0.5) <= 0.02 * len(excesses)
    gap = 0.5 if is_light else 1.0
    cutoff = least + gap
    while True:
        # A few stragglers must not lead the cutoff on to the faults.
        n_within = int(np.searchsorted(excesses, cutoff, "right"))
        n_ignored = max(int(n_within * rate / 4), min(n_within // 100, 4))
        wider = gap + float(excesses[n_within - 1 - n_ignored])
        beyond, within = count_between(cutoff, cutoff + 2 * gap), count_between(cutoff - gap, cutoff)
        if wider <= cutoff or beyond > 0.6 * within + 2:
            break
        cutoff = wider

    # A second mode shows as a significant rise in the counts within a sliding window.
    centers = np.arange(least, cutoff + 1, 0.1)
    counts = np.array([count_between(center - 0.2, center + 0.2) for center in centers])
    lowest = np.minimum.accumulate(counts)
    rises = np.flatnonzero(counts - lowest > 2.5 * np.sqrt(counts + lowest))
    return min(cutoff, float(centers[np.argmin(counts[: rises[0]])])) if len(rises) else cutoff
