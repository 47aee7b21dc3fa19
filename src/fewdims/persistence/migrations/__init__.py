"""Brings the states in older model files up to those that the estimators declare today.

A migration is a function that edits a `Saved` in place, from one version of a state to the next. Version 0 is
what files of formats 1 and 2 hold: every attribute, the private ones without their underscore, and each
record as a dict of its fields. After the last migration, entries that are not declared are dropped, and
absent ones that may be None are None.
"""

from collections.abc import Callable, Mapping

from fewdims.base.state import OrNone, State

from . import cluster, decomposition, manifold, recommend, supervised, topics
from .saved import Saved

# For each estimator, the migration from each version of its state. One that changes nothing needs no entry.
MIGRATIONS: dict[str, Mapping[int, Callable[[Saved], None]]] = {
    **decomposition.MIGRATIONS,
    **supervised.MIGRATIONS,
    **cluster.MIGRATIONS,
    **manifold.MIGRATIONS,
    **topics.MIGRATIONS,
    **recommend.MIGRATIONS,
}


def upgrade(saved: Saved, declared: State) -> None:
    """Bring a fitted estimator's entries up to the version that is declared."""
    for version, migrate in sorted(MIGRATIONS.get(saved.estimator, {}).items()):
        if version >= saved.version:
            migrate(saved)
    for name, kind in declared.entries.items():
        if isinstance(kind, OrNone):
            saved.state.setdefault(name, None)
