"""The rules of docs/architecture.md that import-linter cannot express."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import fewdims

ROOT = Path(fewdims.__file__).parent
SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}


def files_matching(pattern, allowed=()):
    return sorted(
        name for name, text in SOURCES.items() if re.search(pattern, text) and not name.startswith(allowed)
    )


@pytest.mark.parametrize(
    "question",
    [
        r"\bissparse\b|\bisspmatrix|isinstance\(.*\b(csr_array|csr_matrix|sparray|spmatrix)\b",
        r"\.traits\b",
        r"\bis_dask\b|\bis_foreign\b",
        r"isinstance\(.*\b(InMemory|Streamed|Clustered|Mapped)\b",
    ],
)
def test_only_matrix_and_io_ask_about_storage(question):
    assert files_matching(question, allowed=("matrix/", "io/", "linalg/planner.py")) == []


def test_there_is_one_thread_pool():
    assert files_matching(r"ThreadPoolExecutor|\bprange\b|parallel=True|joblib import Parallel") == [
        "kernels/threads.py"
    ]


def test_only_kernel_files_import_numba():
    users = files_matching(r"(import|from) (numba|llvmlite|fewdims\.kernels\.(simd|compiler))", ("kernels/",))
    assert [name for name in users if not name.endswith(("kernels.py", "compiled.py"))] == []


def test_every_job_is_in_the_table():
    from fewdims.kernels.table import JOBS

    declared = re.findall(r'\bJob(?:\[.*?\])?\(\s*(?:name=)?"(\w+)"', "".join(SOURCES.values()))
    assert sorted(declared) == sorted(JOBS)


def test_no_annotation_is_any():
    def uses_any(text):
        return any(isinstance(node, ast.alias) and node.name == "Any" for node in ast.walk(ast.parse(text)))

    assert [name for name, text in SOURCES.items() if uses_any(text)] == []


def test_there_is_no_import_cycle_at_run_time():
    graph = grimp.build_graph("fewdims", cache_dir=None, exclude_type_checking_imports=True)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
