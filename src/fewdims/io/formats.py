"""Telling a file's format from its content."""

import re
from enum import StrEnum

from .source import Source, is_workbook_zip


class Format(StrEnum):
    """The value is the format's name in a sentence."""

    TEXT = "text file"
    WORKBOOK = "workbook"
    PARQUET = "Parquet file"
    FEATHER = "Feather file"
    JSON = "JSON file"
    SPSS = "SPSS file"
    STATA = "Stata file"
    SAS = "SAS file"
    SAS_TRANSPORT = "SAS transport file"
    ARFF = "ARFF file"
    NPY = "NumPy array"
    NPZ = "NumPy archive"
    IDX = "IDX file"
    MATRIX_MARKET = "Matrix Market file"
    MATLAB = "MATLAB file"
    LIBSVM = "LIBSVM file"
    H5AD = "AnnData file"

    @property
    def holds_arrays(self) -> bool:
        """Whether it holds bare matrices, and no table with named columns."""
        return self.name in ("NPY", "NPZ", "IDX", "MATRIX_MARKET", "MATLAB", "LIBSVM")

    @property
    def with_article(self) -> str:
        return f"an {self}" if self.name in ("SPSS", "ARFF", "IDX", "H5AD") else f"a {self}"

    @property
    def sentence(self) -> str:
        return f"A{self.with_article[1:]}."


_SIGNATURES = {
    Format.NPY: rb"\x93NUMPY",
    Format.IDX: rb"\0\0[\x08\x09\x0b-\x0e].",
    Format.MATRIX_MARKET: rb"(?i)(\xef\xbb\xbf)?%%matrixmarket",
    Format.MATLAB: rb"MATLAB 5\.0",
    Format.WORKBOOK: rb"\xd0\xcf\x11\xe0",
    Format.PARQUET: rb"PAR1\x15",
    Format.FEATHER: rb"ARROW1",
    Format.SPSS: rb"\$FL[23]@",
    Format.STATA: rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    Format.SAS: rb"\0{12}\xc2\xea\x81\x60",
    Format.SAS_TRANSPORT: rb"HEADER RECORD\*{7}LIB",
    Format.JSON: rb'(\xef\xbb\xbf)?\[?\s*\{\s*"',
}
_SUFFIXES = {
    ".mtx": Format.MATRIX_MARKET,
    ".parquet": Format.PARQUET,
    ".json": Format.JSON,
    ".jsonl": Format.JSON,
    ".ndjson": Format.JSON,
}
_HDF5 = rb"\x89HDF\r\n"
# What is known but not read, and what to do about it.
_UNREADABLE = {
    rb"MATLAB 7\.3": "is in MATLAB's HDF5 format. Save it again with save(..., '-v7').",
    rb"Octave-1|# Created by Octave": "is in Octave's own format. Save it again with save -v7.",
    _HDF5: "is an HDF5 file, and only AnnData's (.h5ad) are read. In Python, give fit an h5py dataset.",
    rb".{257}ustar[\0 ]": "is a tar archive. Unpack it, and name a file or a folder from it.",
    rb"RD[XAB][23]\n|X\n\0\0\0[\2\3]": "is an R data file. Write the table with write.csv.",
    rb"\x80[\2-\5]": "is a Python pickle, which is never loaded. Save it as Parquet or .npy.",
    rb"SQLite format 3\0": "is an SQLite database. Export the table as CSV.",
    rb"%PDF-": "is a PDF file. Save its table as CSV.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "is an image. To analyse images, name their folder.",
    rb"(?i)\s*<(!doctype html|html|\?xml)": "is a web page or XML, whatever its name. Save its table as CSV.",
    rb"\s*(array\()?\[\s*\[\s*[-\d]": "holds an array as printed, in brackets. Write it with numpy.savetxt.",
}
_ARFF = re.compile(rb"(?i)(\xef\xbb\xbf)?(?:\s++|%[^\r\n]*+)*+@relation\s")
_LIBSVM_LINE = re.compile(rb"[-+\d.,eE]+(\s+qid:\d+)?(\s+\d+:[-+\d.eE]*)*\s*(#.*)?")
_CLOCK_LINE = re.compile(rb"\S+(\s+\d\d?:\d\d(\.\d+)?)*\s*")


def format_of(source: Source, skip: int | None = None) -> Format:
    """The format. With lines to ``skip``, the user has said that any text is a table."""
    start = source.start
    if members := source.members():
        return Format.WORKBOOK if is_workbook_zip(members) else Format.NPZ
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    if re.match(_HDF5, start) and source.suffix == ".h5ad":
        return Format.H5AD
    if skip and b"\0" not in start:
        return Format.TEXT
    for signature, complaint in _UNREADABLE.items():
        if re.match(signature, start, re.DOTALL):
            raise ValueError(f"{source.name} {complaint}")
    if source.suffix == ".mat" and b"\0" in start[:32]:
        return Format.MATLAB
    if source.suffix == ".arff" or _ARFF.match(start):
        return Format.ARFF
    return Format.LIBSVM if _is_libsvm(start) else _SUFFIXES.get(source.suffix, Format.TEXT)


def _is_libsvm(start: bytes) -> bool:
    lines = [line for line in start.splitlines()[:20] if line.strip() and not line.startswith(b"#")]
    has_pairs = any(re.search(rb"\d:", line.partition(b"#")[0]) for line in lines)
    return (
        has_pairs and all(map(_LIBSVM_LINE.fullmatch, lines)) and not all(map(_CLOCK_LINE.fullmatch, lines))
    )
