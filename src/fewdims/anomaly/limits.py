"""Alarm limits for SPE and T², which together let through all but a given share of new normal rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, fdtri

# With this many held-out rows expected past a limit, their own distribution serves. Heavy tails and a few
# faulty rows then cannot mislead it, as they do the moments.
_COUNTABLE = 5


@dataclass(frozen=True)
class Remainder:
    """The variances of the components that a plane leaves out."""

    total: float
    squares: float  # the sum of their squares, as far as they are known
    whole: float  # the variance of all the components
    rounding: float  # an SPE under this means nothing
    wide: bool  # whether there are too few rows to span the columns


@dataclass(frozen=True)
class _ScaledChiSquare:
    """The multiple of a χ² distribution that has this mean and variance (Box, 1954)."""

    mean: float
    variance: float

    def limit(self, rate: float) -> float:
        if not (self.mean > 0 and self.variance > 0):
            return self.mean
        return float(self.variance / (2 * self.mean) * chdtri(2 * self.mean**2 / self.variance, rate))

    def rate(self, limit: float) -> float:
        if not (self.mean > 0 and self.variance > 0):
            return 0.0
        return float(chdtrc(2 * self.mean**2 / self.variance, 2 * self.mean * limit / self.variance))


def alarm_limits(samples: np.ndarray, rate: float, count: float, k: int, rest: Remainder) -> np.ndarray:
    """The limits of SPE and T², given their values on held-out rows (a row each) and the plane's ``k`` axes.

    Each gets half of the rate. If the textbook limit keeps one from spending its half, the other gets more.
    """
    size, means = samples.shape[1], samples.mean(axis=1, keepdims=True)
    variances = np.vecdot(gaps := samples - means, gaps) / (size - 1)
    fits = list(map(_ScaledChiSquare, means[:, 0].tolist(), variances.tolist()))
    flat = samples[0].max() <= rest.rounding
    half = rate if flat else rate / (1 + (1 - rate) ** 0.5)
    floors = [max(textbook_spe(rest, count - 1 - k, half), rest.rounding), textbook_t2(count, k, half)]

    def limit(which: int, share: float) -> float:
        found = _passed_by(share, samples[which]) if share * size >= _COUNTABLE else fits[which].limit(share)
        return max(float(found), floors[which], np.finfo(np.float64).tiny)

    spent = [
        min(half, max(fit.rate(floor), np.count_nonzero(sample > floor) / size))
        for fit, floor, sample in zip(fits, floors, samples, strict=True)
    ]
    return np.array(
        [limit(0, max(_share(rate, spent[1]), half)), limit(1, max(_share(rate, spent[0]), half))]
    )


def textbook_t2(count: float, k: int, rate: float) -> float:
    """For a new row from the normal distribution that gave ``count`` others (Tracy and others, 1992)."""
    return float(k * (count**2 - 1) / (count * (count - k)) * fdtri(k, count - k, 1 - rate)) if k else 0.0


def textbook_spe(rest: Remainder, freedom: float, rate: float) -> float:
    """Box's limit. A sample with more columns than rows would inflate it by chance, which is taken off."""
    if rest.total <= 1e-12 * rest.whole:
        return 0.0
    squares = rest.squares - rest.wide * rest.total**2 / max(freedom, 1)
    return _ScaledChiSquare(rest.total, 2 * squares).limit(rate)


def _passed_by(share: float, sample: np.ndarray) -> float:
    """The value that this share of new ones will pass. np.quantile's "weibull" is several times slower."""
    place = max((1 - share) * (len(sample) + 1) - 1, 0)
    below = int(place)
    top = np.partition(sample, below)[below:]
    return float(top[0] + (place - below) * (top[1:].min() - top[0]))


def _share(rate: float, spent: float) -> float:
    """The rate that is left for one of two independent alarms."""
    return (rate - spent) / (1 - spent)
