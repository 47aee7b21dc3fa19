"""The cache and the helper process, in new processes, on a copy of the package with one tiny job."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import fewdims

JOB = """
import numpy as np
from fewdims.kernels.switch import Job

def compiled():
    from .toy_kernels import total
    return total

TOY = Job("toy", np.sum, compiled, lambda total, variant: [total(np.ones(64, variant))])
"""
KERNELS = """
from fewdims.kernels.compiler import jit
from fewdims.kernels.simd import REGISTER_BYTES, load, splat, total as lane_sum

@jit
def total(values):
    sums = splat(values, 0)
    for at in range(0, len(values), REGISTER_BYTES // 8):
        sums = sums + load(values, at)
    return lane_sum(sums)
"""
SCRIPT = """
import sys, numpy as np
from fewdims.toy import TOY
total = TOY.choose("float64", seconds={seconds})
answer = total(np.arange(64.0))
print(answer, "portable" if total is np.sum else "compiled" if total.stats.cache_misses else "cached")
assert total is not np.sum or "numba" not in sys.modules
"""
SHORT, LONG, VERY_LONG = 0.001, 1.0, 1000.0


class Install:
    def __init__(self, folder):
        self.folder, self.package, self.cache = folder, folder / "fewdims", folder / "cache"
        source = Path(fewdims.__file__).parent
        shutil.copytree(source / "kernels", self.package / "kernels")
        (self.package / "__init__.py").touch()
        (self.package / "toy.py").write_text(JOB)
        (self.package / "toy_kernels.py").write_text(KERNELS)
        with open(self.package / "kernels/table.py", "a") as table:
            table.write('JOBS = {"toy": "fewdims.toy:TOY"}\n')

    def python(self, code, **settings):
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("FEWDIMS", "NUMBA"))
        }
        ours = {
            "PYTHONPATH": str(self.folder),
            "NUMBA_CACHE_DIR": str(self.cache),
            "FEWDIMS_BACKGROUND_COMPILE": "0",
        }
        done = subprocess.run(
            [sys.executable, "-c", code], env=inherited | ours | settings, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    def run(self, seconds, prelude="", **settings):
        """Which side ran. The answer is right either way."""
        answer, side = self.python(prelude + SCRIPT.format(seconds=seconds), **settings)
        assert answer == "2016.0"
        return side

    def helpers(self):
        return [
            process
            for process in psutil.process_iter(["cmdline", "environ"])
            if "fewdims.kernels.helper" in (process.info["cmdline"] or ())
            and (process.info["environ"] or {}).get("NUMBA_CACHE_DIR") == str(self.cache)
        ]


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_only_work_that_repays_it_waits_for_the_compiler_or_for_numba(install):
    assert [install.run(seconds) for seconds in (SHORT, LONG)] == ["portable", "portable"]
    assert not install.helpers()
    assert [install.run(seconds) for seconds in (VERY_LONG, LONG, SHORT)] == [
        "compiled",
        "cached",
        "portable",
    ]


def test_one_helper_of_low_priority_fills_the_cache_and_ends(install):
    assert [install.run(LONG, FEWDIMS_BACKGROUND_COMPILE="1") for _ in range(2)] == ["portable", "portable"]
    niceness, most_at_once = set(), 0
    deadline = time.monotonic() + 300
    while (helpers := install.helpers()) and time.monotonic() < deadline:
        most_at_once = max(most_at_once, len(helpers))
        niceness = {
            helper.info["nice"] for helper in psutil.process_iter(["nice"]) if helper in helpers
        } or niceness
        time.sleep(0.1)
    assert (helpers, most_at_once, niceness) == ([], 1, {19})
    assert install.run(LONG) == "cached"


def test_warm_up_fills_the_cache(install):
    install.python("from fewdims.kernels.table import warm_up; warm_up()")
    assert install.run(LONG) == "cached"


def test_an_upgrade_that_changes_only_a_helper_file_compiles_anew(install):
    install.run(VERY_LONG)
    with open(install.package / "kernels/compiler.py", "a") as compiler:
        compiler.write("REGISTER_BYTES = 96 - REGISTER_BYTES\n")
    assert [install.run(seconds) for seconds in (LONG, VERY_LONG)] == ["portable", "compiled"]


def test_generic_code_in_a_shared_cache_does_not_depend_on_the_host(install):
    def width(features):
        pretend = f"import numba.core.codegen as c; c.get_host_cpu_features = lambda: {features!r}\n"
        code = "from fewdims.kernels.compiler import REGISTER_BYTES; print(REGISTER_BYTES)"
        return install.python(pretend + code, NUMBA_CPU_NAME="generic")

    assert width("+avx512bw") == width("+avx2") == ["32"]


def test_code_for_another_vector_width_is_never_loaded(install):
    def with_width(n_bytes):
        return f"import fewdims.kernels.compiler as c; c.REGISTER_BYTES = {n_bytes}\n"

    assert [install.run(VERY_LONG, with_width(n)) for n in (64, 32, 64)] == ["compiled", "compiled", "cached"]


def test_a_truncated_entry_is_replaced(install):
    install.run(VERY_LONG)
    (entry,) = install.cache.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert [install.run(VERY_LONG), install.run(LONG)] == ["compiled", "cached"]


def test_a_full_disk_costs_only_the_cache(install):
    full = "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
    full += "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert install.run(VERY_LONG, full, PYTHONDONTWRITEBYTECODE="1") == "compiled"
    assert not list(install.cache.rglob("*.tmp"))
    assert install.run(LONG) == "portable"


def test_a_cache_that_cannot_be_made_starts_no_helper(install):
    install.cache.write_text("not a folder")
    assert install.run(LONG, FEWDIMS_BACKGROUND_COMPILE="1") == "portable"
    assert not install.helpers()


def test_portable_code_answers_when_the_jit_is_disabled(install):
    install.python("from fewdims.kernels.table import warm_up; warm_up()", NUMBA_DISABLE_JIT="1")
    assert install.run(VERY_LONG, NUMBA_DISABLE_JIT="1", FEWDIMS_KERNELS="compiled") == "portable"
