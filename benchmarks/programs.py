"""Whole processes: the command, and scripts. They run in the scratch folder and return what they print."""

import compileall
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import fewdims

from .datasets import scratch


def run_command(*words: str | Path) -> str:
    """Run ``fewdims`` from the source that this process imports."""
    return run_script("from fewdims.cli import main; main()", *words)


def run_script(script: str, *words: str | Path, cold: bool = False) -> str:
    """Run Python source in a new process. A ``cold`` one starts with an empty compile cache."""
    _compile_bytecode()
    # A background compiler would outlive the script and slow the next timing.
    environment = {**os.environ, "FEWDIMS_BACKGROUND_COMPILE": "0"}
    with TemporaryDirectory() as empty:
        if cold:
            environment |= {"NUMBA_CACHE_DIR": empty, "FEWDIMS_KERNELS": "auto"}
        command = [sys.executable, "-c", script, *words]
        done = subprocess.run(command, cwd=scratch(), env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


@cache
def _compile_bytecode() -> None:
    """pip compiled the peers' bytecode as it installed them, which it skips for an editable package."""
    compileall.compile_dir(Path(fewdims.__file__).parent, quiet=2)
