"""The examples in the README and the docs run: each page's blocks in order, in a scratch folder.

What a page shows as output must be printed, and its pictures must be drawn by its own code. To redraw them:

    FEWDIMS_REDRAW=1 pytest tests/test_docs.py
"""

import io
import os
import re
import runpy
import shlex
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from fewdims.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
STUDIES = sorted(ROOT.glob("docs/studies/*.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *STUDIES]
BLOCK = re.compile(r"^ *```(python|console|output)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
DECIMAL = re.compile(r"(-?\d+\.\d+)")


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def line_matches(shown, printed):
    """Spacing is free, "..." stands for any text, and a decimal may be off by one in its last place."""
    parts = DECIMAL.split(shown.strip())
    words = [r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in parts[::2]]
    found = re.fullmatch(DECIMAL.pattern.join(words).replace(r"\.\.\.", ".*?"), printed.strip())
    return bool(found) and all(
        abs(float(ours) - float(theirs)) < 1.5 * 10 ** -len(ours.partition(".")[2])
        for ours, theirs in zip(parts[1::2], found.groups(), strict=True)
    )


def check_output(shown, printed):
    """The lines that a page shows are among those printed, in their order."""
    lines = iter(printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        assert any(line_matches(line, each) for each in lines), f"Not printed: {line}\n\n{printed}"


def run_command(line):
    match shlex.split(line, comments=True):
        case ["fewdims", *arguments]:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            return result.output
        case ["python", script]:
            runpy.run_path(str(ROOT / script))
            return ""
    raise AssertionError(f"A console block holds only commands that can be tested; use an sh block: {line}")


def run_examples(text, name):
    namespace, printed = {"__name__": "__docs__"}, io.StringIO()
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[2])
        if block[1] == "python":
            with redirect_stdout(io.StringIO()) as printed:
                # Blank lines in front give a traceback the page's own line numbers.
                exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, name, "exec"), namespace)
        elif block[1] == "output":
            check_output(code, printed.getvalue())
        else:
            for command in re.split(r"^\$ ", code.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                line, _, shown = command.partition("\n")
                check_output(shown, run_command(line))


def prose(page):
    return re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text(encoding="utf-8"), str(page))

    for target in re.findall(r"!\[[^]]*\]\((.+?)\)", prose(page)):
        with Image.open(Path(target).name) as drawn:
            if os.environ.get("FEWDIMS_REDRAW"):
                drawn.thumbnail((1000, 640))
                small = drawn.convert("RGB").quantize(
                    128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
                )
                small.save(page.parent / target, optimize=True)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 0\n```\n```python\n1 / x\n```", ZeroDivisionError),
        ("```console\n$ fewdims pca \\\n    sample:nothing\n```", AssertionError),
        ("```console\n$ fewdims --version\nfewdims 0.0\n```", AssertionError),
        ("```python\nprint('error 0.27 of 3')\n```\n```output\nerror 0.25 ...\n```", AssertionError),
        ("```python\nprint('a\\nb')\n```\n```output\nb\na\n```", AssertionError),
    ],
)
def test_a_broken_example_fails(text, error):
    with pytest.raises(error):
        run_examples(text, "page")


@pytest.mark.parametrize("page", STUDIES, ids=page_name)
def test_a_study_quotes_only_numbers_from_its_output_or_its_data(page):
    number = re.compile(r"\b\d+(?:[,.]\d+)*\b")
    sources = [block[2] for block in BLOCK.finditer(page.read_text(encoding="utf-8"))]
    sources += [script.read_text(encoding="utf-8") for script in page.parent.glob(f"data/{page.stem}.py")]
    assert set(number.findall(prose(page))) - set(number.findall(" ".join(sources))) == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(command):
    assert any(f"$ fewdims {command} " in page.read_text(encoding="utf-8") for page in PAGES)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
