"""Whole processes: the command, and a peer's script."""

import compileall
import subprocess
import sys
from functools import cache
from pathlib import Path

import fewdims


def run_command(*words: str, folder: Path | None = None) -> bytes:
    return _output([_program(), *words], folder)


def run_script(script: str, *words: str, folder: Path | None = None) -> bytes:
    return _output([sys.executable, "-c", script, *words], folder)


@cache
def _program() -> str:
    """pip compiled the peers' bytecode as it installed them, which it skips for an editable package."""
    compileall.compile_dir(Path(fewdims.__file__).parent, quiet=2)
    return str(Path(sys.executable).with_name("fewdims"))


def _output(words: list[str], folder: Path | None) -> bytes:
    done = subprocess.run(words, cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace"))
    return done.stdout
