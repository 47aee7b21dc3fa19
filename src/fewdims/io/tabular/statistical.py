"""Statistical packages' files as tables: SPSS, Stata and SAS by pyreadstat, and Weka's ARFF by SciPy."""

import io
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from ..formats import Format
from ..names import ColumnFinder
from ..options import ReadOptions
from ..source import Source, damage_reported
from ..wording import advice, listing, sentences
from .chunks import TextFile

_PYREADSTAT = {
    Format.SPSS: "read_sav",
    Format.STATA: "read_dta",
    Format.SAS: "read_sas7bdat",
    Format.SAS_TRANSPORT: "read_xport",
}
# So many variables with the same value labels are the items of a rating scale.
_FEWEST_ITEMS = 3


def statistical_table(source: Source, kind: Format, options: ReadOptions) -> tuple[pa.Table, str]:
    """The table, with declared missing values as missing, and sentences on how it was read.

    A variable whose values all have labels becomes those labels, unless it is measured on a scale.
    """
    import pyreadstat

    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError)
    with damage_reported(source.name, kind, *faults):
        read = getattr(pyreadstat, _PYREADSTAT[kind])
        frame, metadata = read(io.BytesIO(source.read()), encoding=options.encoding)
    labels: dict[str, dict[float | str, str]] = metadata.variable_value_labels
    finder = ColumnFinder(source.name, frame.columns)
    as_labels, as_codes = (
        finder.present([options.label, *options.categorical]),
        finder.present(options.columns),
    )
    n_alike = Counter(tuple(names.items()) for names in labels.values())
    named = []
    for name, names in labels.items():
        is_scale = (
            metadata.variable_measure.get(name) == "ordinal" or n_alike[tuple(names.items())] >= _FEWEST_ITEMS
        )
        is_nominal = frame[name].dropna().isin(list(names)).all() and not is_scale
        if name in as_labels or (is_nominal and name not in as_codes):
            frame[name] = _labelled(frame[name], names)
            named.append(name)
    origin = [kind.sentence]
    if named:
        origin.append(f"Value labels stand for the codes of {listing(named, 5)};")
        origin.append(advice("name a variable in $columns to use its codes as numbers."))
    return pa.Table.from_pandas(frame, preserve_index=False), sentences(origin)


def _labelled(codes: pd.Series, names: Mapping[float | str, str]) -> pd.Series:
    return codes.map(lambda code: names.get(code) or str(code).removesuffix(".0"), na_action="ignore")


def arff_table(source: Source, options: ReadOptions) -> tuple[pa.Table, str]:
    """The table, with nominal attributes as text, and the name of its class attribute or else ``""``."""
    from scipy.io.arff import loadarff

    lines = [line.strip() for line in TextFile(source, options.encoding).lines()]
    try:
        rows, _ = loadarff(io.StringIO("\n".join(lines) + "\n"))
    except (OSError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        fault = f"{source.name} is an ARFF file that SciPy cannot read ({error})."
        top = next((at for at, line in enumerate(lines, 1) if line.lower().startswith("@data")), None)
        if top is None or any(line.startswith("{") for line in lines[top:]):
            raise ValueError(f"{fault} Save it as CSV.") from error
        raise ValueError(
            advice(
                fault,
                "To read the rows below its @data line, give $skip and $header.",
                skip=top,
                header=False,
            )
        ) from error
    columns = {name.strip("'\""): _attribute(rows[name]) for name in rows.dtype.names}
    nominal = [name for name, cells in columns.items() if pa.types.is_string(cells.type)]
    return pa.table(columns), nominal[-1] if nominal and nominal[-1] == list(columns)[-1] else ""


def _attribute(cells: np.ndarray) -> pa.Array:
    if cells.dtype.kind != "S":
        return pa.array(cells if cells.dtype.kind == "f" else cells.astype("M8[s]"))
    return pa.array([None if cell == b"?" else cell.decode().strip("'\"") for cell in cells], pa.string())
