"""Checks of the parameters that many estimators take."""

import math
import secrets
from collections.abc import Collection, Hashable
from numbers import Integral, Real

import numpy as np

from fewdims.messages import Message, Parameter
from fewdims.typing import RandomState

_SEED_BITS = 31


def as_seed(random_state: RandomState) -> int:
    """A whole-number seed. A generator is drawn from, and None gives a fresh seed, so call it once a fit."""
    if random_state is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(random_state.random() * 2**_SEED_BITS)
    raise refusal("random_state", "a whole number from 0 up, a generator or None", random_state)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    if not (isinstance(value, Hashable) and value in tuple(choices)):
        raise refusal(name, f"one of {', '.join(map(repr, choices))}", value)


def check_count(name: str, value: object, least: int = 1) -> int:
    """The value as an int, if it is a whole number of at least ``least``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise refusal(name, f"a whole number of at least {least}", value)
    return int(value)


def check_number(name: str, value: object, most: float = math.inf, *, positive: bool = False) -> float:
    """The value as a float, if it is a finite number from 0 to ``most``, and not 0 if ``positive``."""
    if positive and not (isinstance(value, Real) and float(value) > 0):
        raise refusal(name, "a positive number", value)
    if not (isinstance(value, Real) and 0 <= float(value) <= most and math.isfinite(value)):
        raise refusal(
            name, "a number from 0 up" if most == math.inf else f"a number from 0 to {most:g}", value
        )
    return float(value)


def refusal(name: str, allowed: str, value: object) -> ValueError:
    """The error for a parameter that is not among the ``allowed`` values, which are given in words."""
    return ValueError(
        Message(
            "$name must be $allowed; got $value.", name=Parameter(name), allowed=allowed, value=repr(value)
        )
    )
