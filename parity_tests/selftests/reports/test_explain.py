"""`lmparity explain`, and the entries that it shares with the book."""

import subprocess
import sys

import numpy as np
import pytest

from parity_tests.core.model import InputError
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.reports import entries, equations
from parity_tests.reports.explain import convert_latex, explain_quantity


def test_the_listing_has_every_id_once():
    words = [line.split()[0] for line in explain_quantity(None) if line.strip()]

    assert [word for word in words if word in CATALOGUE] == list(CATALOGUE)


def test_an_entry_has_its_equation_source_calls_and_three_values():
    text = "\n".join(explain_quantity("lm.average_se"))

    assert "√(x̄' C x̄)" in text
    assert "def average_se(" in text
    assert "fit.get_prediction(" in text
    assert "emmeans(m" in text
    assert text.count("1.020145659") == 3  # as R's emmeans gives it


def test_every_entry_is_free_of_latex_and_has_no_unexplained_difference():
    for id, quantity in CATALOGUE.items():
        text = "\n".join(explain_quantity(id))
        shown = "".join(map(convert_latex, equations.get_default_equations(quantity)))

        assert shown and not set(shown) & set("\\{}$"), id
        assert '"""' not in text, id
        assert "agrees" in text and "  differs" not in text, id


def test_entry_reports_known_defects_and_unsupported_quantities():
    assert "wrong (known defect)" in "\n".join(explain_quantity("lmm.G_se"))
    assert "offers none" in "\n".join(explain_quantity("lm.hat"))


def test_an_unknown_id_gets_a_suggestion():
    with pytest.raises(InputError, match=r"did you mean 'lm\.average_se'"):
        explain_quantity("lm.avrage_se")


def test_explain_does_not_import_the_book_dependencies():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'jinja2', 'pygments', 'latex2mathml']));"
        "from parity_tests.reports.explain import explain_quantity;"
        "assert len(explain_quantity('lm.coef')) > 10"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\frac{a - b}{n - p}", "(a - b) / (n - p)"),
        (r"-\frac{n}{2}\log(2\pi)", "-(n / 2) log(2π)"),
        (r"\frac{e^2}{2\sigma^2}", "e² / (2σ²)"),
        (r"\sqrt{\frac{h}{1 - h}}", "√(h / (1 - h))"),
        (r"\hat{y} = (X'X)^{-1}", "ŷ = (X'X)⁻¹"),
    ],
)
def test_convert_latex_preserves_grouping(latex, text):
    assert convert_latex(latex) == text


def test_outlying_value_is_not_aligned_with_the_reference():
    actual, expected = np.array([[1.25, 5e-8, 4e14, np.nan, np.inf]]), np.array([[1.25, 0.5, 0.5, 0.5, 0.5]])

    assert entries.format_matrix(actual, 3, expected) == [["1.25", "5.00e-08", "4.00e+14", "NA", "inf"]]


def test_book_command_suppresses_statsmodels_warnings(tmp_path):
    pytest.importorskip("matplotlib", reason="the book is an optional extra")
    command = [sys.executable, "-c", "from parity_tests.cli import main; main()", "book", "book.html"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert process.stdout and "statsmodels" not in process.stderr and "Warning: The" not in process.stderr
