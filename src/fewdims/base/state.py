"""The declared state of an estimator: all that its model file holds of a fit.

An estimator lists its entries in ``_state``, each with a kind::

    _state = State(
        cluster_centers_=Floats("k d"),
        n_clusters_=Length("k"),
        inertia_=float,
        choice_=OrNone(Record(ClusterChoice, counts=Integers("c"), silhouettes=Floats("c"))),
        unit=float,
    )

The entry ``name_`` is the public attribute of that name, and the entry ``name`` is held in ``self._name``.
Nothing else is saved. The column names, and ``n_features_in_`` as the axis ``d``, need no mention.

Spaces separate the axes. One name is one length throughout the estimator, at least 1 unless it is written
``k?``. A number is itself, ``*`` is any length, and ``...`` alone is any shape. Kinds and axes are checked
at saving and at loading, so compiled loops can trust them. See `Estimator._after_load` for other checks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import ClassVar, TypeAlias

import numpy as np

from fewdims.io.archive.values import is_storable


@dataclass(frozen=True)
class Walk:
    """One pass over an estimator's state, to a file or from one.

    ``convert_model`` turns an estimator within the state into its part of the file, or back.
    """

    place: str
    loading: bool
    convert_model: Callable[[object], object]
    lengths: dict[str, int] = field(default_factory=dict)
    # For each array of indices: where it is, its largest index, and the axis that it points into.
    indices: list[tuple[str, int, str]] = field(default_factory=list)

    def at(self, name: str) -> Walk:
        return replace(self, place=f"{self.place}.{name}")

    def require(self, holds: bool, value: object, expected: str) -> None:
        if not holds:
            found = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
            raise ValueError(f"its {self.place} is {'None' if value is None else found}, and not {expected}")

    def fit_shape(self, shape: tuple[int, ...], axes: str) -> None:
        names = axes.split()
        if axes != "..." and (len(shape) != len(names) or not all(map(self._fits, names, shape))):
            raise ValueError(f"its {self.place} has the shape {shape}, which does not fit the rest ({axes})")

    def _fits(self, axis: str, length: int) -> bool:
        if axis == "*" or axis.isdecimal():
            return axis in ("*", str(length))
        least = 0 if axis.endswith("?") else 1
        return self.lengths.setdefault(axis.rstrip("?"), length) == length and length >= least


class Kind:
    """What an entry may be."""

    def convert(self, value: object, walk: Walk) -> object:
        """Check an attribute and give its form in the file, or the reverse if ``walk.loading``."""
        raise NotImplementedError


# The types float, int, bool and str stand for one such value, of Python's or NumPy's.
KindLike: TypeAlias = Kind | type[float] | type[int] | type[bool] | type[str]
_SCALARS: dict[type, tuple[type, ...]] = {
    float: (Real,),
    int: (Integral,),
    bool: (bool, np.bool_),
    str: (str,),
}


def _convert(kind: KindLike, value: object, walk: Walk) -> object:
    if isinstance(kind, Kind):
        return kind.convert(value, walk)
    walk.require(isinstance(value, _SCALARS[kind]), value, kind.__name__)
    return value


@dataclass(frozen=True)
class Labels(Kind):
    """A NumPy array of any dtype, such as classes or terms."""

    axes: str
    _dtype_codes: ClassVar[str | None] = None

    def convert(self, value: object, walk: Walk) -> np.ndarray:
        codes = self._dtype_codes
        suits = isinstance(value, np.ndarray) and (codes is None or value.dtype.char in codes)
        walk.require(suits, value, f"an array of {type(self).__name__.lower()}")
        array = np.asarray(value)
        walk.fit_shape(array.shape, self.axes)
        return array


class Floats(Labels):
    """An array of float32 or float64."""

    _dtype_codes = "fd"


class Booleans(Labels):
    """An array of bools."""

    _dtype_codes = "?"


class Numbers(Labels):
    """An array of integers or floats."""

    _dtype_codes = np.typecodes["AllInteger"] + "fd"


@dataclass(frozen=True)
class Integers(Labels):
    """An array of integers. With ``into``, each is an index into that axis."""

    into: str | None = None
    _dtype_codes = np.typecodes["AllInteger"]

    def convert(self, value: object, walk: Walk) -> np.ndarray:
        array = super().convert(value, walk)
        if self.into is not None and array.size:
            walk.require(array.min() >= 0, array, "an array of indices")
            walk.indices.append((walk.place, int(array.max()), self.into))
        return array


@dataclass(frozen=True)
class Length(Kind):
    """An int that equals the length of an axis."""

    axis: str

    def convert(self, value: object, walk: Walk) -> object:
        walk.require(isinstance(value, Integral), value, "int")
        walk.fit_shape((int(np.asarray(value)),), self.axis)
        return value


class Choice(Kind):
    """One of some words."""

    def __init__(self, *words: str) -> None:
        self.words = words

    def convert(self, value: object, walk: Walk) -> object:
        walk.require(isinstance(value, str) and value in self.words, value, f"one of {self.words}")
        return value


@dataclass(frozen=True)
class Data(Kind):
    """Plain data of a type: ``Data(list)``, ``Data(np.dtype)``, ``Data(csr_array, "n d")``,
    ``Data(pd.Index, "n")``, ``Data(pd.DataFrame, "d k")``. A sparse matrix has its indices checked.
    """

    of: type | tuple[type, ...] = object
    axes: str = "..."

    def convert(self, value: object, walk: Walk) -> object:
        suits = isinstance(value, self.of) and (walk.loading or is_storable(value))
        walk.require(suits, value, f"plain data ({getattr(self.of, '__name__', self.of)})")
        if self.axes != "...":
            shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
            walk.fit_shape(shape, self.axes)
        return value


@dataclass(frozen=True)
class ListOf(Kind):
    """A list of one kind; a tuple, if ``of`` says so."""

    item: KindLike
    axis: str = "*"
    of: type[list[object]] | type[tuple[object, ...]] = list

    def convert(self, value: object, walk: Walk) -> object:
        items = value if isinstance(value, list | tuple) else ()
        walk.require(items is value, value, "a list")
        walk.fit_shape((len(items),), self.axis)
        return self.of(_convert(self.item, item, walk) for item in items)


@dataclass(frozen=True)
class OrNone(Kind):
    """That kind, or None."""

    kind: KindLike

    def convert(self, value: object, walk: Walk) -> object:
        return None if value is None else _convert(self.kind, value, walk)


@dataclass(frozen=True)
class IfSet(Kind):
    """That kind, for an attribute that not every fit sets."""

    kind: KindLike

    def convert(self, value: object, walk: Walk) -> object:
        return _convert(self.kind, value, walk)


class OneOf(Kind):
    """The first of these kinds that fits."""

    def __init__(self, *kinds: KindLike) -> None:
        self.kinds = kinds

    def convert(self, value: object, walk: Walk) -> object:
        for kind in self.kinds[:-1]:
            try:
                _convert(kind, value, replace(walk, lengths=dict(walk.lengths), indices=[]))
            except ValueError:
                continue
            return _convert(kind, value, walk)
        return _convert(self.kinds[-1], value, walk)


class Record(Kind):
    """A dataclass or named tuple. The file holds these fields as a dict, and never the class's name.

    ``build`` is called with them by name, so other fields take their defaults.
    """

    def __init__(self, build: Callable[..., object], /, **fields: KindLike) -> None:
        self.build, self.fields = build, fields

    def convert(self, value: object, walk: Walk) -> object:
        if not walk.loading:
            return _convert_entries(self.fields, _present(value, {name: name for name in self.fields}), walk)
        return self.build(**_convert_entries(self.fields, value, walk))


class Model(Kind):
    """Another estimator of fewdims, with a state of its own. ``inputs`` is the axis of its columns."""

    def __init__(self, of: type, inputs: str | None = None) -> None:
        self.of, self.inputs = of, inputs

    def convert(self, value: object, walk: Walk) -> object:
        model = walk.convert_model(value) if walk.loading else value
        walk.require(isinstance(model, self.of), model, self.of.__name__)
        if self.inputs is not None:
            walk.fit_shape((getattr(model, "n_features_in_", 0),), self.inputs)
        return model if walk.loading else walk.convert_model(model)


class State:
    """The entries of an estimator's model file. Raise ``version``, and add a migration, to change them."""

    def __init__(self, *, version: int = 1, **entries: KindLike) -> None:
        self.version = version
        self.entries: dict[str, KindLike] = {
            "n_features_in_": IfSet(Length("d")),
            "feature_names_in_": IfSet(Labels("d")),
            "other_labels": OrNone(Data(list, "d")),
            **entries,
        }

    def plus(self, **entries: KindLike) -> State:
        """This state with further entries, for a subclass."""
        return State(version=self.version, **self.entries | entries)

    def export(self, model: object, walk: Walk) -> dict[str, object]:
        """The entries of a fitted estimator, as plain data."""
        return self._checked(_present(model, {name: _attribute(name) for name in self.entries}), walk)

    def restore(self, model: object, entries: object, walk: Walk) -> None:
        """Set an estimator's attributes from what `export` gave."""
        for name, value in self._checked(entries, walk).items():
            setattr(model, _attribute(name), value)

    def _checked(self, entries: object, walk: Walk) -> dict[str, object]:
        converted = _convert_entries(self.entries, entries, walk)
        for place, largest, axis in walk.indices:
            if largest >= walk.lengths.get(axis, 0):
                raise ValueError(f"its {place} holds the index {largest}, which is out of range")
        return converted


def _attribute(entry: str) -> str:
    return entry if entry.endswith("_") else f"_{entry}"


def _present(holder: object, attributes: Mapping[str, str]) -> dict[str, object]:
    return {name: getattr(holder, held) for name, held in attributes.items() if hasattr(holder, held)}


def _convert_entries(kinds: Mapping[str, KindLike], entries: object, walk: Walk) -> dict[str, object]:
    """Entries that are not declared are left out."""
    found = entries if isinstance(entries, dict) else {}
    walk.require(found is entries, entries, "a record")
    for name, kind in kinds.items():
        if name not in found and not isinstance(kind, IfSet):
            raise ValueError(f"its {walk.place} lacks {name}")
    return {name: _convert(kind, found[name], walk.at(name)) for name, kind in kinds.items() if name in found}
