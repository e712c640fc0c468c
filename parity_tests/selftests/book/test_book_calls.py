"""The code that the book prints runs in a fresh interpreter, and gives the values shown."""

import html
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from parity_tests import InputError, book, example
from parity_tests.audit.conventions.entries import find_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.reports import calls, entries
from parity_tests.store import FIXTURES

# Runs each program in an empty namespace, and prints the value of its last line and any labels that it has.
PYTHON = """
import json, sys
import numpy, pandas

results = []
for program in json.load(sys.stdin):
    *lines, last = program.splitlines()
    namespace = {}
    exec("\\n".join(lines), namespace)
    value = eval(last, namespace)
    labels = list(map(str, value.index)) if isinstance(value, pandas.Series) else []
    value = list(value.values()) if isinstance(value, dict) else value
    results.append([numpy.asarray(value, float).ravel().tolist(), labels])
print(json.dumps(results))
"""
R = """
run <- function(program) as.vector(t(as.matrix(eval(parse(text = program), new.env()))))
values <- lapply(jsonlite::fromJSON(file("stdin")), function(program) as.numeric(run(program)))
cat(jsonlite::toJSON(values, digits = NA))
"""


@pytest.fixture(scope="module")
def page():
    return book.render_book()


def strip_tags(fragment):
    return html.unescape(re.sub(r"<[^>]+>", "", fragment))


def find_calls(page, program):
    """Return (entry, table name, loading code, call) for each box that has a call for `program`."""
    loads = re.findall(r'<article class="data" id="(.+?)".*?data-table="(.+?)">(.*?)</pre>', page, re.DOTALL)
    data = {anchor: (table, strip_tags(lines)) for anchor, table, lines in loads}
    pattern = rf'<pre data-program="{program}" data-case="(.+?)" data-id="(.+?)">(.*?)</pre>'
    boxes = []
    for box in re.findall(r'<article class="entry".*?</article>', page, re.DOTALL):
        if call := re.search(pattern, box, re.DOTALL):
            with suppress_warnings():
                entry = entries.build_entry(call[2], call[1])
            boxes.append((entry, *data[re.search(r'href="#(data-.+?)"', box)[1]], strip_tags(call[3])))
    return boxes


def run_programs(command, programs, directory):
    process = subprocess.run(
        command, input=json.dumps(programs), cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-2000:]
    return json.loads(process.stdout)


def order_by_label(entry, values, labels):
    """patsy puts factors before numeric terms, so match coefficients by their printed labels."""
    variables = [label.partition("[")[0] for label in labels]
    positions = [find_name(name.partition("[")[0], variables) for name in entry.reference.case.names]
    if entry.quantity.axes != "p" or None in positions:
        return np.array(values)
    return np.array(values)[positions]


def test_every_quantity_is_listed_and_has_a_call_wherever_a_value_is_shown():
    assert {key.partition(" on ")[0] for key in calls.TABLES["quantities"]} == set(CATALOGUE)
    with suppress_warnings():
        for entry in map(entries.build_entry, CATALOGUE):
            programs = calls.format_programs(entry.quantity.id, entry.reference.case)
            shown = [subject.value is not None for subject in entry.subject_values]
            shown[1] &= entry.quantity.id != "lmm.G_se"  # lme4 has none, and the chapter says so

            assert [bool(programs.statsmodels), bool(programs.r)] == shown, entry.quantity.id


def test_the_python_calls_give_the_values_shown(page, tmp_path):
    reference_calls, statsmodels_calls = find_calls(page, "reference"), find_calls(page, "statsmodels")
    programs = [f"{loading}\n{call}" for _, _, loading, call in reference_calls + statsmodels_calls]
    shown = [(entry, entry.value) for entry, *_ in reference_calls]
    shown += [(entry, entry.subject_values[0].value) for entry, *_ in statsmodels_calls]
    values = run_programs([sys.executable, "-c", PYTHON], programs, tmp_path)

    assert {entry.quantity.id for entry, *_ in reference_calls} == set(CATALOGUE)
    for (entry, expected), result, program in zip(shown, values, programs, strict=True):
        value = order_by_label(entry, *result)
        assert entry.format_cells(value.reshape(expected.shape)) == entry.format_cells(expected), program
        np.testing.assert_allclose(value, expected.ravel(), rtol=1e-8, atol=1e-12, err_msg=program)


@pytest.mark.live_r
def test_the_r_calls_give_the_values_shown(page, tmp_path):
    boxes = find_calls(page, "R")
    for table in {table for _, table, _, _ in boxes}:
        example(table).to_csv(tmp_path / f"{table}.csv", index=False)
    programs = [f'd <- read.csv("{table}.csv")\n{call}' for _, table, _, call in boxes]
    (tmp_path / "run.R").write_text(R)
    values = run_programs(["Rscript", "run.R"], programs, tmp_path)

    assert len(boxes) > 100
    for (entry, *_), value, program in zip(boxes, values, programs, strict=True):
        # lmer's default optimiser converges less tightly than the one that was recorded.
        tolerance = 1e-4 if entry.reference.case.random else 1e-9
        expected = entry.subject_values[1].value.ravel()
        np.testing.assert_allclose(value, expected, rtol=tolerance, atol=1e-12, err_msg=program)


def test_example_returns_an_independent_copy():
    table = example("worked-example")
    table.loc[0, "y"] = 0

    assert example("worked-example").y[0] == pytest.approx(4.2292984664237441)  # as R drew it


def test_an_unknown_example_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'sleepstudy'"):
        example("sleepstudies")


def test_the_copy_command_provides_every_table_that_the_book_reads(tmp_path):
    text = (Path(book.__file__).parent / "chapters/conventions.html").read_text(encoding="utf-8")
    _, *arguments = shlex.split(re.search(r'<pre id="copy-fixtures">(.*?)</pre>', text)[1])
    subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    claims = json.loads((FIXTURES / "conventions.json").read_text())["claims"]

    assert all((tmp_path / "fixtures" / claim["file"]).is_file() for claim in claims)
