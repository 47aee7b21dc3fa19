"""The examples in the README and the docs run: each page's blocks in order, in a scratch folder."""

import re
import shlex
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from fewdims.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(python|console)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def run_examples(text, name):
    namespace = {"__name__": "__docs__"}
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[2])
        if block[1] == "python":
            # Blank lines in front give a traceback the page's own line numbers.
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, name, "exec"), namespace)
            continue
        for line in re.findall(r"^\$ fewdims\b(.*)", code.replace("\\\n", " "), re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
            assert result.exit_code == 0, f"fewdims{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 0\n```\n```python\n1 / x\n```", ZeroDivisionError),
        ("```console\n$ fewdims pca \\\n    sample:nothing\n```", AssertionError),
    ],
)
def test_a_broken_example_fails(text, error):
    with pytest.raises(error):
        run_examples(text, "page")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(command):
    assert any(f"$ fewdims {command} " in page.read_text(encoding="utf-8") for page in PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
