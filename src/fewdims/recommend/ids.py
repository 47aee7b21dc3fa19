"""Ids of any type, and their places in a sorted list."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

UNKNOWN = -1
# So few ids are found before an index of them is built. So many are worth looking up once each.
FEW, _MANY = 32, 2**12


def number(ids: Any, role: str) -> tuple[pd.Index, np.ndarray]:
    """The distinct ids in order, and the place of each given one among them."""
    if _fits_a_table(ids):
        return _number_by_table(np.asarray(ids))
    places, distinct = pd.factorize(_present(ids, role))
    distinct = _plain(distinct)
    try:
        order = distinct.argsort()
    except TypeError:
        order = distinct.map(repr).argsort()
    return distinct[order], np.argsort(order).astype(np.int32)[places]


class Lookup:
    """Finds ids among the ``known`` ones, and takes them back out."""

    def __init__(self, known: pd.Index, role: str) -> None:
        self.known, self.role = known, role
        numbers = isinstance(known.dtype, np.dtype) and known.dtype.kind in "iuf"
        # pandas makes a column of an array sooner, but would guess the type of other ids anew.
        self.take = (known.to_numpy() if numbers else known).take

    def places(self, ids: Any) -> np.ndarray:
        """Of each id, or ``UNKNOWN``. A known id in another type, such as "7" for 7, is an error."""
        if _are_whole(ids) and _are_whole(self.known) and self._table is not None:
            table, first = self._table
            return table.take(np.subtract(getattr(ids, "values", ids), first, dtype=np.int64), mode="clip")
        if len(ids) <= FEW and type(self.known) in (pd.Index, pd.RangeIndex):
            with suppress(KeyError):
                found = [self.known.get_loc(id_) for id_ in ids if isinstance(id_, (int, str, np.integer))]
                if len(found) == len(ids):
                    return np.array(found, np.intp)
        repeats = None
        if len(ids) > max(_MANY, 2 * len(self.known)) and hasattr(ids, "dtype"):
            repeats, ids = pd.factorize(_present(ids, self.role))
        places = self.known.get_indexer(given := as_index(ids))
        if (new := places == UNKNOWN).any():
            strangers = _plain(_present(given, self.role)[new].unique())
            if not strangers.inferred_type == self.known.inferred_type != "mixed-integer":
                _refuse_other_types(self.known, strangers, self.role)
        return places if repeats is None else places.astype(np.int32).take(repeats)

    @cached_property
    def _table(self) -> tuple[np.ndarray, int] | None:
        """For whole numbers that lie close: the place of each, from one under the least to one over."""
        known = self.known.to_numpy(np.int64)
        first, last = int(known.min()) - 1, int(known.max()) + 1
        if last - first > _MANY + 16 * len(known) or max(last, -first) > 2**62:
            return None
        table = np.full(last - first + 1, UNKNOWN, np.int32)
        table[known - first] = np.arange(len(known))
        return table, first


def as_index(ids: Any) -> pd.Index:
    if type(ids) is pd.Index:
        return ids
    if isinstance(ids, pd.Index | pd.Series):
        ids = ids.values if isinstance(ids.dtype, np.dtype) else ids.array
    elif isinstance(ids, np.ndarray):
        ids = ids.astype(ids.dtype.newbyteorder("="), copy=False)
    return pd.Index(ids, tupleize_cols=False, copy=False)


def _are_whole(ids: Any) -> bool:
    return isinstance(dtype := getattr(ids, "dtype", None), np.dtype) and dtype.kind == "i"


def _fits_a_table(ids: Any) -> bool:
    if not (isinstance(ids.dtype, np.dtype) and ids.dtype.kind in "iu" and ids.dtype.isnative):
        return False
    # A negative id reads as a huge one, so that one pass checks both ends.
    largest = np.asarray(ids).view(f"u{ids.dtype.itemsize}").max()
    return bool(largest < min(4 * len(ids), 2 ** (8 * ids.dtype.itemsize - 1)))


def _number_by_table(ids: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Small whole numbers need no hashing."""
    positions = ids.astype(np.intp, copy=False)
    used = np.bincount(positions) > 0
    return pd.Index(np.flatnonzero(used)), (np.cumsum(used, dtype=np.int32) - 1).take(positions)


def _present(ids: Any, role: str) -> pd.Index:
    index = as_index(ids)
    if index.hasnans:
        raise ValueError(
            f"The {role} id is missing in row {index.isna().argmax()}. Drop that row, or name it."
        )
    return index


def _plain(ids: pd.Index) -> pd.Index:
    """Without categories, and with whole numbers as integers, even if a float array brought them."""
    ids = as_index(np.asarray(ids)).infer_objects()
    whole = ids.dtype.kind == "f" and np.all((np.abs(ids) < 2.0**53) & (ids == np.rint(ids)))
    return ids.astype(np.int64) if whole else ids


def _refuse_other_types(known: pd.Index, strangers: pd.Index, role: str) -> None:
    twins = {_spelling(id_): id_ for id_ in known}
    for given in strangers:
        twin = twins.get(_spelling(given))
        if twin is not None and isinstance(twin, str) != isinstance(given, str):
            raise ValueError(
                f"The {role} {given!r} is not known, but {twin!r} is. "
                f"Give {role} ids as {type(twin).__name__}, as they were in fit."
            )


def _spelling(id_: Any) -> str:
    return str(id_).strip().removesuffix(".0").lstrip("0")
