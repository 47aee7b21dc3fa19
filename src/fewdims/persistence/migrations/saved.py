"""An estimator as a file holds it."""

from dataclasses import dataclass
from typing import Self, TypeAlias, TypeVar

T = TypeVar("T")

# Names, with whatever the file has under them. The values are checked once they have been migrated.
Entries: TypeAlias = dict


@dataclass(frozen=True)
class Saved:
    """What `fewdims.base.saving.export_estimator` wrote. Any error in using it marks the file as damaged."""

    estimator: str
    version: int
    parameters: Entries
    estimator_parameters: Entries
    state: Entries  # empty if the estimator was not fitted
    output: str | None
    annotations: Entries

    @classmethod
    def parse(cls, node: object) -> Self:
        """Check the outline of an estimator's part of a file."""
        return cls(
            entry(node, "estimator", str),
            entry(node, "version", int),
            entry(node, "parameters", dict),
            entry(node, "estimator_parameters", dict),
            entry(node, "state", dict),
            entry(node, "output", str) or None,
            entry(node, "annotations", dict),
        )


def entry(node: object, name: str, kind: type[T]) -> T:
    """One entry of a dict in a file. None stands for an empty one of its kind."""
    if not isinstance(node, dict) or name not in node:
        raise ValueError(f"it lacks {name!r}")
    value = kind() if node[name] is None else node[name]
    if not isinstance(value, kind):
        raise ValueError(f"its {name!r} is no {kind.__name__}")
    return value
