"""The book and a report in Chromium, at mobile and desktop widths. `make browser` runs these."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from parity_tests import book, check, example

pytestmark = pytest.mark.browser
MOBILE_WIDTH, DESKTOP_WIDTH = 360, 1280
PROBLEM_KINDS = ("overflow", "clipped", "splitNumbers", "deadLinks", "covered")
SCRIPT = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
FLAGS = [
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-quic"),
    *("--disable-component-update", "--disable-sync"),
]
if hasattr(os, "geteuid") and os.geteuid() == 0:
    FLAGS.append("--no-sandbox")  # Chromium does not start as root otherwise


def measure_layout(page, width, directory):
    """Return the result of layout.js. The page is in a frame, since a window has a minimum width."""
    frame = f'<iframe width="{width}" height="700" srcdoc="{html.escape(page)}"></iframe>'
    host_page = directory / "host_page.html"
    host_page.write_text(f'<meta charset="utf-8"><output></output><script>{SCRIPT}</script>{frame}', "utf-8")
    command = [os.environ.get("CHROMIUM", "chromium"), *FLAGS, f"--user-data-dir={directory / 'profile'}"]
    process = subprocess.run(
        [*command, "--dump-dom", host_page.as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    assert process.returncode == 0, process.stderr
    layout = json.loads(html.unescape(re.search(r"<output>(.*?)</output>", process.stdout, re.DOTALL)[1]))
    assert layout["width"] == width and layout["links"]
    return layout


def select_problems(layout):
    return {kind: layout[kind] for kind in PROBLEM_KINDS if layout[kind]}


@pytest.fixture(scope="module")
def book_page():
    return book.render_book()


@pytest.fixture(scope="module", params=["long names and tiny p-values", "a mixed fit that is wrong"])
def report(request):
    if "mixed" in request.param:
        return book.render_check_page(check(example("worked-grouped"), "response ~ predictor + (1 | group)"))
    table = example("grunfeld").rename(columns={"value": "market_value_at_the_end_of_the_year"})
    return book.render_check_page(
        check(table, "invest ~ market_value_at_the_end_of_the_year + capital + firm")
    )


@pytest.mark.parametrize("width", [MOBILE_WIDTH, DESKTOP_WIDTH])
def test_book_fits_and_navigation_stays_visible(book_page, width, tmp_path):
    layout = measure_layout(book_page, width, tmp_path)

    assert select_problems(layout) == {}
    assert {"#index", "#contents" if width == MOBILE_WIDTH else "#algebra"} <= set(layout["visibleLinks"])


@pytest.mark.parametrize("width", [MOBILE_WIDTH, DESKTOP_WIDTH])
def test_a_report_fits(report, width, tmp_path):
    assert select_problems(measure_layout(report, width, tmp_path)) == {}


def test_each_kind_of_problem_is_detected(tmp_path):
    page = """<main><p style="width: 900px">wide</p><a href="#nowhere">deadLinks</a>
    <p style="width: 2em; overflow: hidden">1.234567</p>
    <p style="width: 2em; overflow-wrap: anywhere">1.5e-17</p></main>
    <nav style="position: fixed; top: 0; height: 100%">menu</nav>"""

    assert set(select_problems(measure_layout(page, MOBILE_WIDTH, tmp_path))) == set(PROBLEM_KINDS)
