import runpy
from pathlib import Path

import pytest

PRINTS = {
    "analyst": "above the noise",
    "engineer": "1 pass",
    "librarian": "I study",
    "modeller": "digits are right",
    "monitor": "598    sensor 3",
    "shopkeeper": "score",
}


@pytest.mark.parametrize(
    "script", sorted(Path(__file__).parents[1].glob("examples/*.py")), ids=lambda p: p.stem
)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert PRINTS[script.stem] in capsys.readouterr().out
