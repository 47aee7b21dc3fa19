"""What the values of a log mean: ratings, or counts of plays and purchases."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from fewdims.messages import Message, Parameter

from .interactions import Log, as_values

Feedback: TypeAlias = Literal["explicit", "implicit"]

# The most points that a usual rating scale has.
_LONGEST_SCALE = 12
_SCALE_TOPS = (4, 5, 7, 10, 20, 100)
_STRENGTH_RANGE = 0.5, 2.0
_DISLIKED_STRENGTH = 0.75


def choose_feedback(log: Log) -> Feedback:
    """Tell ratings from clicks and counts. Taking values that vary for counts is a guess, so it warns."""
    values = log.values[log.values != 0] if log.zero_filled else log.values
    if not len(values) or values.min() == values.max():
        return "implicit" if len(values) and values[0] > 0 else "explicit"
    if log.zero_filled:
        reason = "X is mostly 0, so 0 is taken as no interaction and the other values as counts."
        advice = "If they are ratings, put NaN in the unrated cells, or pass $explicit if 0 is a rating too."
    elif look_like_counts(values):
        reason = "The values trail off as counts do, so they are taken as implicit feedback."
        advice = "If they are ratings, pass $explicit."
    else:
        return "explicit"
    warnings.warn(Message(f"{reason} {advice}", explicit=Parameter("feedback", "explicit")), stacklevel=3)
    return "implicit"


def positive_part(log: Log) -> Log:
    """A log of counts without its zeros, which are no interactions."""
    if log.values.min() < 0:
        raise ValueError(f"Counts of implicit feedback cannot be negative; got {log.values.min():g}.")
    if log.values.max() == 0:
        raise ValueError("Every count is 0, so there are no interactions to fit.")
    return log if log.values.all() else log.take(log.values > 0)


def as_profile(
    given: Mapping[Hashable, float] | pd.Series | Iterable[Hashable], feedback: Feedback
) -> dict[Hashable, float]:
    """A new user's value for each item, checked."""
    if isinstance(given, Mapping | pd.Series):
        profile = dict(given.items())
    elif feedback == "implicit" and pd.api.types.is_list_like(given):
        profile = dict(Counter(given))
    else:
        expected = "map items to ratings, as in {item: 4}" if feedback == "explicit" else "be a list of items"
        raise TypeError(f"ratings must {expected}; got {type(given).__name__}.")
    checked = dict(zip(profile, as_values(list(profile.values())).tolist(), strict=True))
    for item, value in checked.items():
        if not np.isfinite(value):
            raise ValueError(f"The rating of {item!r} is not a finite number.")
        if feedback == "implicit" and value < 0:
            raise ValueError(f"The count of {item!r} is negative.")
    return {item: value for item, value in checked.items() if value or feedback == "explicit"}


def look_like_counts(values: np.ndarray) -> bool:
    """Whether values that vary are counts or amounts. Ratings fill a bounded scale, and counts trail off."""
    if values.min() < 0:
        return False
    levels, frequencies = np.unique(values, return_counts=True)
    shares = frequencies / len(values)
    low, median, high = levels[np.searchsorted(shares.cumsum(), [0.01, 0.5, 0.99])]
    if len(levels) > _LONGEST_SCALE and high - median > 5 * (median - low):
        return True

    if levels[0] > 1 or (levels != np.rint(levels)).any() or levels[-1] < 2:
        return False
    # A zero is no interaction, so the shape is judged from 1 up.
    levels, shares = levels[levels > 0], shares[levels > 0] / shares[levels > 0].sum()
    if levels[0] != 1 or len(levels) < 2:
        return False
    if shares[0] > 0.6 + 1 / len(values) ** 0.5:
        return True
    trails_off = shares[-1] < 0.005 and shares[-2] < 0.03
    leans_low = 2 * median < levels[-1] and levels[-1] not in _SCALE_TOPS
    return bool(trails_off and (shares[0] > 0.3 or leans_low))


def like_threshold(ratings: np.ndarray) -> float:
    """The least rating that counts as liked: the upper quartile, or the next up if that is the lowest."""
    quartile, lowest = float(np.quantile(ratings, 0.75, method="lower")), ratings.min()
    return (
        quartile if quartile > lowest else float(ratings.min(where=ratings > lowest, initial=ratings.max()))
    )


def rating_strengths(ratings: np.ndarray, liked: float) -> np.ndarray:
    """How much each rating says that its user picks such items. Even a low one says something."""
    return np.where(ratings >= liked, np.float32(1), np.float32(_DISLIKED_STRENGTH))


def count_strengths(counts: np.ndarray, typical: float) -> np.ndarray:
    """About 1, and growing with the logarithm of the count, so that one binge does not define a user."""
    return np.clip(1 + (np.log(counts) - np.log(typical)) / 4, *_STRENGTH_RANGE).astype(np.float32)
