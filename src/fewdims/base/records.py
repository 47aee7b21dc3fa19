"""How model files hold the records that several families share."""

from fewdims.linalg import Diagnostics, Triangle
from fewdims.linalg.rank import Rank

from .projector import Projector
from .state import Floats, OrNone, Record

DIAGNOSTICS = Record(Diagnostics, route=str, reason=str, passes=int, residual=float, measured=bool)
RANK = Record(
    Rank,
    n_components=int,
    method=str,
    spectrum=OrNone(Floats("*")),
    above_noise=bool,
    threshold=OrNone(float),
    errors=OrNone(Floats("...")),
    noise=OrNone(Floats("*")),
    capped=bool,
)
TRIANGLE = Record(Triangle, count=float, origin=Floats("d"), offset=Floats("d"), factor=Floats("* d"))


def projector_record(inputs: str = "d", outputs: str = "k") -> Record:
    """A `Projector` from one axis to another."""
    return Record(
        Projector,
        weights=Floats(f"{inputs} {outputs}"),
        mean=OrNone(Floats(inputs)),
        intercept=OrNone(Floats(outputs)),
    )
