"""The script that draws a page's charts.

vl-convert takes over a second to bundle it and holds the GIL meanwhile, so another process does that, and
the result is kept with the compiled kernels.
"""

import subprocess
import sys
from functools import cache

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def start_bundling() -> bytes | subprocess.Popen[bytes]:
    """Call this early, and the script is ready by the time that the page is."""
    from fewdims.kernels.cache import read

    pipe = subprocess.PIPE
    return read(_entry()) or subprocess.Popen(
        [sys.executable, "-P", "-c", _BUNDLE], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )


@cache
def script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one piece of JavaScript."""
    from fewdims.kernels.cache import write

    bundler = start_bundling()
    if isinstance(bundler, bytes):
        return bundler.decode()
    bundle, complaint = bundler.communicate()
    if bundler.returncode:
        raise OSError(f"vl-convert could not bundle the page's script: {complaint.decode(errors='replace')}")
    write(_entry(), bundle)
    return bundle.decode()


def _entry() -> str:
    from importlib.metadata import version

    return f"vega-{version('vl-convert-python')}.js"
