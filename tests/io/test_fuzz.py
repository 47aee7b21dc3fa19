"""Seeded damage to small files. Whatever is done to them, only a clear error may come out.

``FEWDIMS_FUZZ=50`` runs fifty times as many cases.
"""

import copy
import io
import json
import os
import random
import struct
import zipfile

import numpy as np
import pytest

import fewdims as fd
from fewdims.io import read_archive, read_dataset, write_archive
from tests.models import FOLDER

pytestmark = pytest.mark.filterwarnings("ignore")

TIMES = int(os.environ.get("FEWDIMS_FUZZ", 1))
TOKENS = [
    *(bytes([byte]) for byte in b'\0\xff\n\r\t ",;|.-+e#%()019'),
    *(b"NA", b"Total", b"1e999", b"9" * 30, b"\xff" * 4, b"\n\n", b"```\n", b"True", "²٣".encode()),
]
TABLES = [
    b"name,kind,x,y\na,p,1.5,2\nb,q,-3,4e2\nc,p,,7\nd,q,2,1\nTotal,,0.5,410\n",
    b'Title\n\n;2019;2020\n"a";1,5;2\n"b";3;4,25\nc;5%;6\n\nSource: us\n',
    b"  x   y\n1  1.5 2.0\n2  3.0 4.5\n3  2.0 1.0\n",
    b"1,2,3\n4,5,6\n7,8,255\n0,0,1\n",
    b"a\tb\n0.12345678901234567\t1e-300\n-7.\t.5\n3\t4\n",
]


def mutants(originals, count):
    chance = random.Random(0)
    for _ in range(count * TIMES):
        content = chance.choice(originals)
        for _ in range(chance.randint(1, 4)):
            at, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
            new = chance.choice([*chance.choices(TOKENS, k=4), b"", content[other : other + 12]])
            content = content[:at] + new + content[at + chance.choice([0, 1, len(new), len(new), 9]) :]
        yield content


def outcome(read, path):
    """The result, or None after an error of ours, which names the file."""
    try:
        return read(path)
    except (ValueError, MemoryError) as error:
        message = str(error)
    assert path.name in message, path.read_bytes()
    return None


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_idx(save):
    files = [b"\0\0\x08\x03" + struct.pack(">3I", 2, 2, 3) + bytes(12), b"\0\0\x0d\x01\0\0\0\2" + bytes(8)]
    for content in mutants(files, 150):
        if data := outcome(read_dataset, save(content, "a.idx")):
            assert data.values.size <= len(content)


def test_npy_headers_in_a_scan(save):
    plain = npy(np.ones((3, 4), "u1"))
    shapes = [b"(-3, -4)", b"(-1, 4)", b"(3, -1)", b"(True, 4)", b"(3, 2, -2)", b"(0, 99999999999999999999)"]
    odd = [plain.replace(b"(3, 4), }" + b" " * (len(shape) - 6), shape + b", }") for shape in shapes]
    odd.append(b"\x93NUMPY\2\0\xff\xff\xff\xff{}")
    files = [plain[:70], npy(np.ones((2, 2, 2), ">f4", "F")), plain]
    for content in [*odd, *mutants(files, 150)]:
        values = outcome(lambda path: fd.scan(path).collect(), path := save(content, "a.npy"))
        if values is not None and content.startswith(b"\x93NUMPY"):
            np.testing.assert_array_equal(values, read_dataset(path).values)


def test_a_damaged_table_gives_one_answer_in_any_blocks(save, small_blocks):
    def answer(path):
        data = outcome(read_dataset, path)
        return data and repr([data.values.tolist(), data.columns, data.extras.to_dict("list"), data.notes])

    for content in mutants(TABLES, 60):
        small_blocks(1 << 20)
        whole = answer(path := save(content))
        small_blocks(8)
        assert answer(path) == whole, content


def test_the_bytes_of_a_model_file(save):
    for content in mutants([(FOLDER / "KMeans.fdm").read_bytes()], 100):
        outcome(fd.load, save(content, "a.fdm"))


def places(node):
    """Each container in a tree with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node[:12])) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def test_the_document_of_a_model_file(tmp_path):
    chance, path = random.Random(0), tmp_path / "a.fdm"
    for _ in range(150 * TIMES):
        with zipfile.ZipFile(chance.choice(sorted(FOLDER.glob("*.fdm")))) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        spots = list(places(manifest := json.loads(members["model.json"])))
        (node, key), (donor, given) = chance.choices(spots, k=2)
        node[key] = chance.choice([None, -1, 10**12, 1e400, "", "range", [], {}, copy.deepcopy(donor[given])])
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"model.json": json.dumps(manifest)}).items():
                archive.writestr(name, content)
        outcome(fd.load, path)


@pytest.mark.parametrize(
    "value",
    [
        {"@": "set", "parts": [{"@": "range", "parts": [0, 10**11, 1, None]}]},
        {"@": "sparse", "parts": ["csc_array", (1, 10**9), np.ones(0), np.ones(0, int), np.zeros(2, int)]},
    ],
)
def test_a_small_model_that_claims_a_huge_size(tmp_path, value):
    document = read_archive(FOLDER / "NMF.fdm")
    document["parameters"]["init"] = value
    write_archive(tmp_path / "a.fdm", document)
    with pytest.raises(ValueError, match="claims"):
        fd.load(tmp_path / "a.fdm")


def test_a_small_table_that_stands_for_a_huge_one(load):
    with pytest.raises(ValueError, match="has 2 cells, but the table has 1,000 columns"):
        load(",".join(f"c{at}" for at in range(1000)) + "\n1,2" * 100)


def test_rows_that_reach_past_an_empty_sparse_matrix(tmp_path):
    parts = {"data": np.ones(0), "indices": np.ones(0, int), "indptr": [0, 10**6, 0]}
    np.savez(tmp_path / "a.npz", format="csr", shape=(2, 2), **parts)
    with pytest.raises(ValueError, match="in order"):
        fd.read(tmp_path / "a.npz")
