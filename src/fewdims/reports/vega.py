"""The script that draws a page's charts.

vl-convert takes over a second to bundle it and holds the GIL meanwhile, so another process does that.
"""

import subprocess
import sys
from functools import cache

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def start_bundling() -> subprocess.Popen[bytes]:
    """Call this early, and the script is ready by the time that the page is."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BUNDLE], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )


@cache
def script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one piece of JavaScript."""
    bundler = start_bundling()
    bundle, complaint = bundler.communicate()
    if bundler.returncode:
        raise OSError(f"vl-convert could not bundle the page's script: {complaint.decode(errors='replace')}")
    return bundle.decode()
