"""Tables that another library reads whole: JSON, SPSS, Stata, SAS, ARFF and scikit-learn's samples."""

import csv
import io
import json
import re
from collections import Counter
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from ..formats import Format, format_of
from ..memory import require_memory
from ..names import ColumnFinder
from ..options import ReadOptions
from ..source import Source, damage_reported
from ..wording import advice, listing
from .block import Held
from .chunks import TextFile
from .records import arrow_reader, texts_of

_PYREADSTAT = {Format.SPSS: "sav", Format.STATA: "dta", Format.SAS: "sas7bdat", Format.SAS_TRANSPORT: "xport"}
# So many variables with the same value labels are the items of a rating scale.
_FEWEST_ITEMS = 3
_SAMPLE_LABELS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}


def json_reader(source: Source, options: ReadOptions) -> Held:
    """Of JSON Lines, or of one list of objects."""
    text, records = TextFile(source, options.encoding).whole(), []
    for number, line in enumerate([text] if text.lstrip()[:1] == "[" else io.StringIO(text, None), 1):
        try:
            value = json.loads(line) if line.strip() else []
        except (json.JSONDecodeError, RecursionError) as error:
            number += line.count("\n", 0, getattr(error, "pos", 1) - 1)
            why = getattr(error, "msg", "it is nested too deeply")
            raise ValueError(f"Line {number} of {source.name} is not a whole JSON record: {why}.") from None
        records += value if isinstance(value, list) else [value]
    are_objects = all(isinstance(record, dict) for record in records)
    if not are_objects or (len(records) == 1 and _holds_columns(records[0]) and not options.as_is):
        raise ValueError(f"{source.name} is JSON but not a table: write an object for each row.")
    keys, columns = list(dict.fromkeys(key for record in records for key in record)), []
    require_memory(8 * len(keys) * len(records), f"Reading {source.name}")
    for values in ([record.get(key) for record in records] for key in keys):
        try:
            columns.append(pa.array(values))
        except (pa.ArrowException, OverflowError, UnicodeError):
            columns.append(texts_of(values))
    table = pa.table(columns, texts_of(keys).to_pylist())
    header, cells = arrow_reader(source.name, table, Format.JSON.sentence)
    return Held(replace(header, text=frozenset()), cells)  # Many programs put numbers in quotes.


def _holds_columns(record: dict[str, object]) -> bool:
    """As pandas writes a whole frame by default."""
    return len(record) > 1 and all(isinstance(value, list | dict) for value in record.values())


def statistical_reader(source: Source, options: ReadOptions) -> Held:
    """A variable whose values all have labels becomes those labels, unless it is measured on a scale."""
    import pyreadstat

    kind = format_of(source)
    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError)
    with damage_reported(source.name, kind, *faults):
        read = getattr(pyreadstat, f"read_{_PYREADSTAT[kind]}")
        frame, metadata = read(io.BytesIO(source.read()), encoding=options.encoding)
    labels, finder = metadata.variable_value_labels, ColumnFinder(source.name, frame.columns)
    as_labels = finder.present([options.label, *options.categorical])
    n_alike, named = Counter(map(str, labels.values())), []
    for name, words in labels.items():
        codes = frame[name].dropna().unique()
        is_scale = metadata.variable_measure.get(name) == "ordinal" or n_alike[str(words)] >= _FEWEST_ITEMS
        is_nominal = set(codes) <= set(words) and not is_scale
        if name in as_labels or (is_nominal and name not in finder.present(options.columns)):
            texts = {code: words.get(code) or str(code).removesuffix(".0") for code in codes}
            frame[name] = frame[name].map(texts)
            named.append(name)
    note = f"Value labels stand for the codes of {listing(named, 5)};"
    origin = advice(kind.sentence, note, "name a variable in $columns to use its codes as numbers.")
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return arrow_reader(source.name, table, origin if named else kind.sentence)


def arff_reader(source: Source, options: ReadOptions) -> Held:
    """Nominal attributes are text, and a last one gives the labels."""
    limit = csv.field_size_limit()  # SciPy raises it for the whole process.
    from scipy.io.arff import loadarff

    lines = [line.strip() for line in TextFile(source, options.encoding).lines()]
    # SciPy knows single quotes only if the first row has some.
    lines = [line if re.search(r'^@|["\\]', line) else line.replace("'", '"') for line in lines]
    try:
        frame = pd.DataFrame(loadarff(io.StringIO("\n".join(lines) + "\n"))[0])
    except (OSError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        fault = f"{source.name} is an ARFF file that SciPy cannot read ({error})."
        top = next((at for at, line in enumerate(lines, 1) if line.lower().startswith("@data")), None)
        is_dense = top and not any(line.startswith("{") for line in lines[top:])
        fix = "To read the rows below @data, give $skip and $header." if is_dense else "Save it as CSV."
        raise ValueError(advice(fault, fix, skip=top, header=False)) from error
    finally:
        csv.field_size_limit(limit)
    for name in (nominal := [name for name, cells in frame.items() if cells.dtype.kind in "OS"]):
        frame[name] = ["" if cell == b"?" else cell.decode().strip("'\"") for cell in frame[name]]
    table = pa.table({name.strip("'\""): frame[name] for name in frame.columns})
    header, cells = arrow_reader(source.name, table, Format.ARFF.sentence)
    return Held(replace(header, label=header.names[-1] if frame.columns[-1] in nominal else None), cells)


def sample_reader(source: str) -> Held:
    """Of ``sample:NAME``, a small data set that scikit-learn installs with itself. Nothing is downloaded."""
    from sklearn import datasets

    name = source.removeprefix("sample:").replace("-", "_")
    if name not in _SAMPLE_LABELS:
        raise ValueError(f"There is no sample {name!r}. The samples are {listing(_SAMPLE_LABELS)}.")
    bunch = getattr(datasets, f"load_{name}")(**({"scaled": False} if name == "diabetes" else {}))
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    table = pa.table([*bunch.data.T, labels], [*map(str, bunch.feature_names), _SAMPLE_LABELS[name]])
    header, cells = arrow_reader(source, table, f"The {name} sample that comes with scikit-learn.")
    shape = bunch.images.shape[1:] if "images" in bunch else None
    return Held(replace(header, label=header.names[-1], image_shape=shape), cells)
