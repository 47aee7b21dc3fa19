import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fewdims.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in a scratch folder, and check its exit status. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def birds(run):
    """Writes birds.csv: ids, two kinds, and four measurements that depend on the kind."""
    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1], 20)
    values = rng.normal(size=(40, 4)) + np.outer(kind, [4, 4, -4, 3]) + 20
    frame = pd.DataFrame(values.round(2), columns=["bill", "wing", "tail", "mass"])
    frame.insert(0, "ring", [f"{number:03}" for number in range(7, 47)])
    frame.insert(1, "kind", np.take(["gull", "tern"], kind))
    frame.to_csv("birds.csv", index=False)
    return frame


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Open a report with the network off, once its charts are drawn. Any complaint or request fails."""
    context = browser.new_context(offline=True)
    trouble = []

    def open_page(path, width=1300):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 1200})
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type in ("error", "warning") and trouble.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or trouble.append(sent.url))
        page.goto(Path(path).resolve().as_uri())
        page.evaluate("async () => { window.charts = await drawn; }")
        assert page.locator(".chart canvas").count() == page.locator("[id^=chart-]").count() > 0
        return page

    yield open_page
    context.close()
    assert not trouble
