from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from fewdims.base import state as kinds
from fewdims.base.state import State, Walk


@dataclass(frozen=True)
class Line:
    weights: np.ndarray
    cache: object = None


def restored(state, **entries):
    model = SimpleNamespace()
    state.restore(model, {"n_features_in_": 3, "other_labels": None, **entries}, Walk("Model", True, str))
    return model


def test_a_record_is_a_dict_of_its_declared_fields_under_a_public_name():
    state = State(line=kinds.Record(Line, weights=kinds.Floats("d")))
    model = SimpleNamespace(n_features_in_=3, _other_labels=None, _line=Line(np.ones(3), cache=print))
    entries = state.export(model, Walk("Model", False, str))
    assert list(entries["line"]) == ["weights"]
    back = restored(state, **entries)._line
    assert (back.weights.tolist(), back.cache) == ([1, 1, 1], None)


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (float, 1, "1"),
        (int, np.int32(1), 1.0),
        (kinds.Floats("k d"), np.ones((2, 3)), np.ones((3, 2))),
        (kinds.Floats("k d"), np.ones((2, 3), "f4"), np.ones((0, 3))),
        (kinds.Floats("k? d"), np.ones((0, 3)), np.ones((1, 3), "f2")),
        (kinds.Floats("k k"), np.eye(2), np.ones((2, 3))),
        (kinds.Floats("* 4"), np.ones((0, 4)), np.ones((1, 3))),
        (kinds.Booleans("d"), np.ones(3, bool), [True] * 3),
        (kinds.Integers("*", into="d"), np.array([2]), np.array([3])),
        (kinds.Length("d"), 3, 2),
        (kinds.Choice("a", "b"), "b", "c"),
        (kinds.Data(csr_array, "n d"), csr_array((2, 3)), csr_array((2, 4))),
        (kinds.ListOf(float, "d"), [1, 2, 3], [1, 2, None]),
        (kinds.OrNone(int), None, "none"),
        (kinds.OneOf(kinds.Floats("d"), kinds.Floats("t d")), np.ones((2, 3)), np.ones((2, 2))),
    ],
)
def test_each_kind_takes_its_own_values_and_no_others(kind, good, bad):
    assert type(restored(State(value_=kind), value_=good).value_) is type(good)
    with pytest.raises(ValueError, match=r"Model\.value_"):
        restored(State(value_=kind), value_=bad)


def test_only_an_entry_marked_so_may_be_absent():
    assert not hasattr(restored(State(value_=kinds.IfSet(int))), "value_")
    with pytest.raises(ValueError, match="lacks value_"):
        restored(State(value_=kinds.OrNone(int)))
