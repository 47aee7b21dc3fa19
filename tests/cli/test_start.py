import subprocess
import sys

import pytest

from fewdims.cli.start import Postponer


@pytest.fixture
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "outer" / "inner").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("ran = []")
    (folder / "__init__.py").write_text(
        "import outer\nouter.ran.append(1)\nfrom .deep import answer\n__all__ = ['answer']"
    )
    (folder / "deep.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [Postponer("outer.inner", "outer.absent"), *sys.meta_path])
    yield
    for name in [name for name in sys.modules if name.split(".")[0] == "outer"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "use",
    [
        "answer = early.answer",
        "answer = outer.inner.answer",
        "from outer.inner import answer",
        "from outer.inner import *",
        "from outer.inner.deep import answer",
    ],
)
def test_a_postponed_module_runs_once_and_only_when_used(package, use):
    names = {}
    exec("import outer.inner as early\nimport outer.inner", names)
    assert names["outer"].ran == []
    exec(use, names)
    assert (names["answer"], names["early"].answer, names["outer"].ran) == (42, 42, [1])


def test_a_missing_module_is_still_missed_at_once(package):
    with pytest.raises(ModuleNotFoundError):
        exec("import outer.absent")


def test_the_program_does_not_load_what_it_has_no_use_for(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,2,4\n2,1,3\n5,3,1\n4,4,9\n")
    words = [sys.executable, "-X", "importtime", "-m", "fewdims", "pca", "t.csv", "-k", "2"]
    imports = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "sklearn.base" in imports
    assert "scipy.stats.distributions" not in imports
    assert "llvmlite" not in imports
