"""Ids of any type, and their positions in a sorted list."""

import warnings
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from fewdims.messages import Message, Row

Ids: TypeAlias = Sequence[Hashable] | np.ndarray | pd.Series | pd.Index
Role: TypeAlias = Literal["user", "item"]

UNKNOWN = -1
# So few ids are found before an index of them is built. So many are worth looking up once each.
FEW, _MANY = 32, 2**12


class NewIdWarning(UserWarning):
    """Some users or items were not in the fit, so nothing is known of them."""


def warn_of_new(outcome: str, **positions: np.ndarray) -> None:
    """Count the `UNKNOWN` positions in one warning. Each keyword names what is counted."""
    counts = [
        f"{name.replace('_', ' ')}: {n_new:,} of {len(found):,}"
        for name, found in positions.items()
        if (n_new := np.count_nonzero(found == UNKNOWN))
    ]
    if counts:
        warnings.warn(f"{'; '.join(counts).capitalize()}. {outcome}.", NewIdWarning, stacklevel=3)


def encode(ids: Ids, role: Role) -> tuple[pd.Index, np.ndarray]:
    """The distinct ids in order, and the position of each given one among them."""
    positions, distinct = pd.factorize(_present(ids, role))
    distinct = _plain(distinct)
    try:
        order = distinct.argsort()
    except TypeError:
        order = distinct.map(repr).argsort()
    return distinct[order], np.argsort(order).astype(np.int32)[positions]


class Lookup:
    """Finds ids among the ``known`` ones, and takes them back out."""

    def __init__(self, known: pd.Index, role: Role) -> None:
        self.known, self.role = known, role
        numbers = isinstance(known.dtype, np.dtype) and known.dtype.kind in "iuf"
        # pandas makes a column of an array sooner, but would guess the type of other ids anew.
        self.take = (known.to_numpy() if numbers else known).take

    def positions(self, ids: Ids) -> np.ndarray:
        """The position of each id, or `UNKNOWN`. A known id in another type, as "7" for 7, is an error."""
        if _are_signed_integers(ids) and _are_signed_integers(self.known) and self._table is not None:
            table, first = self._table
            return table.take(np.subtract(np.asarray(ids), first, dtype=np.int64), mode="clip")
        if len(ids) <= FEW and type(self.known) in (pd.Index, pd.RangeIndex):
            with suppress(KeyError):
                found = [self.known.get_loc(id_) for id_ in ids if isinstance(id_, (int, str, np.integer))]
                if len(found) == len(ids):
                    return np.array(found, np.intp)
        repeats = None
        if len(ids) > max(_MANY, 2 * len(self.known)) and hasattr(ids, "dtype"):
            repeats, ids = pd.factorize(_present(ids, self.role))
        positions = self.known.get_indexer(given := as_index(ids))
        if (new := positions == UNKNOWN).any():
            new_ids = _plain(_present(given, self.role)[new].unique())
            if new_ids.inferred_type != self.known.inferred_type or new_ids.inferred_type == "mixed-integer":
                _refuse_other_types(self.known, new_ids, self.role)
        return positions if repeats is None else positions.astype(np.int32).take(repeats)

    @cached_property
    def _table(self) -> tuple[np.ndarray, int] | None:
        """For whole numbers that lie close: the position of each, from one under the least to one over."""
        known = self.known.to_numpy(np.int64)
        first, last = int(known.min()) - 1, int(known.max()) + 1
        if last - first > _MANY + 16 * len(known) or max(last, -first) > 2**62:
            return None
        table = np.full(last - first + 1, UNKNOWN, np.int32)
        table[known - first] = np.arange(len(known))
        return table, first


def as_index(ids: Ids) -> pd.Index:
    if type(ids) is pd.Index:
        return ids
    if isinstance(ids, pd.Index | pd.Series):
        ids = ids.values if isinstance(ids.dtype, np.dtype) else ids.array
    elif (dtype := _numpy_dtype(ids)) is not None:
        ids = np.asarray(ids, dtype.newbyteorder("="))
    return pd.Index(ids, tupleize_cols=False, copy=False)


def _numpy_dtype(ids: Ids) -> np.dtype | None:
    dtype = getattr(ids, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) else None


def _are_signed_integers(ids: Ids) -> bool:
    dtype = _numpy_dtype(ids)
    return dtype is not None and dtype.kind == "i"


def _present(ids: Ids, role: Role) -> pd.Index:
    index = as_index(ids)
    if index.hasnans:
        row = Row(int(index.isna().argmax()))
        raise ValueError(Message(f"The {role} id is missing in $row. Drop that row, or name it.", row=row))
    return index


def _plain(ids: pd.Index) -> pd.Index:
    """Without categories, and with whole numbers as integers, even if a float array brought them."""
    ids = as_index(np.asarray(ids)).infer_objects()
    whole = ids.dtype.kind == "f" and np.all((np.abs(ids) < 2.0**53) & (ids == np.rint(ids)))
    return ids.astype(np.int64) if whole else ids


def _refuse_other_types(known: pd.Index, new_ids: pd.Index, role: Role) -> None:
    by_spelling = {_spelling(id_): id_ for id_ in known}
    for given in new_ids:
        match = by_spelling.get(_spelling(given))
        if match is not None and isinstance(match, str) != isinstance(given, str):
            raise ValueError(
                f"The {role} {given!r} is not known, but {match!r} is. "
                f"Give {role} ids as {type(match).__name__}, as they were in fit."
            )


def _spelling(id_: Hashable) -> str:
    return str(id_).strip().removesuffix(".0").lstrip("0")
