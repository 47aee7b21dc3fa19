"""Text in other formats that would pass for a table, with some of its numbers lost."""

import re
from collections.abc import Sequence

_SVMLIGHT = re.compile(r"[-+\d.,]+( qid:\d+)?( \d+:[-+\d.eE]+)+\s*")
_CLOCK = re.compile(r"\S+( \d\d?:\d\d(\.\d+)?)+\s*")


def refuse_foreign(name: str, head: Sequence[str], skipped: int) -> None:
    """``head`` holds the first lines after those that were ``skipped``."""
    top = [line for line in head[:20] if line.strip() and not line.startswith(("#", "%"))]
    if not top:
        return
    if re.match(r"(?i)@relation\s", top[0]):
        lines = (number for number, line in enumerate(head, skipped + 1) if line.lower().startswith("@data"))
        raise ValueError(
            f"{name} is an ARFF file. To read the rows below its @data line, give "
            f"--skip {next(lines, 'N')} --no-header."
        )
    if re.match(r"\s*(array\()?\[\s*\[\s*[-\d]", top[0] + "".join(top[1:2])):
        raise ValueError(f"{name} holds an array as it is printed, in brackets. Write it with numpy.savetxt.")
    if all(map(_SVMLIGHT.fullmatch, top)) and not all(map(_CLOCK.fullmatch, top)):
        raise ValueError(
            f"{name} is in LIBSVM's format. Load it with sklearn.datasets.load_svmlight_file, and write the "
            "matrix with scipy.sparse.save_npz."
        )
