"""What the model file of a `Recommender` holds."""

import pandas as pd
from scipy.sparse import csr_array

from fewdims.base.state import Choice, Data, Floats, IfSet, Integers, ListOf, OrNone, Record, State

from .als import ALS
from .ease import EASE
from .factorize import Settings
from .factors import Factors, Vectors
from .picks import Blend

_PAIR = ListOf(float, "2", of=tuple)


def _vectors(axis: str) -> Record:
    return Record(
        Vectors,
        rows=Floats(f"{axis} width"),
        average=Floats("width"),
        terms=Floats("6 width"),
        mean_log_count=float,
        count_range=_PAIR,
    )


STATE = State(
    users_=Data(pd.Index, "users"),
    items_=Data(pd.Index, "items"),
    ratings_=Data(csr_array, "users items"),
    feedback_=Choice("explicit", "implicit"),
    n_repeats_=int,
    times=OrNone(Floats("*")),
    from_pairs=bool,
    is_labelled=bool,
    settings=Record(
        Settings, n_factors=int, biases=bool, penalty=OrNone(float), max_iter=int, tol=float, seed=int
    ),
    factors=OrNone(
        Record(
            Factors,
            users=_vectors("users_and_new"),
            items=_vectors("items_and_new"),
            offset=float,
            scale=float,
            limits=_PAIR,
            noise=float,
            passes=int,
            change=float,
        )
    ),
    # Files from before there was a model of picks lack it, and fit it when it is first needed.
    blend=IfSet(
        Record(
            Blend,
            als=Record(
                ALS,
                users=Floats("users k?"),
                items=Floats("items k?"),
                confidence=float,
                penalty=float,
                frequency_penalty=float,
                passes=int,
            ),
            als_weight=float,
            ease=OrNone(Record(EASE, head=Integers("head", into="items"), weights=Floats("head head"))),
            ease_weight=float,
        )
    ),
)
