"""What a migration works on."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Saved:
    """An estimator as a file holds it. The values are unchecked, and any error here marks it as damaged."""

    parameters: dict[str, Any]
    state: dict[str, Any]
