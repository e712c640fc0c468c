"""Hypothesis draws the data, shrinks a failure to a few rows, and a transformed case is compared too."""

from dataclasses import replace

import numpy as np
import pytest

from parity_tests import Verdict, compare
from parity_tests.harness.cases.transformations import TRANSFORMATIONS
from parity_tests.harness.run import search
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.run.runner import Run
from parity_tests.parametrized import make_test_parameters
from parity_tests.reports.cases import format_as_python
from parity_tests.selftests.subjects import STATSMODELS, drop_repeated_rows, fit_by_qr


def test_fault_on_tied_rows_shrinks_to_a_small_runnable_program():
    test = make_test_parameters(drop_repeated_rows, examples=100)[0].values[0]
    with pytest.raises(pytest.fail.Exception) as failed:
        test()

    program, printed = str(failed.value).partition("To repeat it:")[2], []
    exec(program, names := {"print": printed.extend})
    assert len(names["case"].y) <= 4
    assert np.abs(names["case"].y).max() <= 2
    assert printed[0].verdict is Verdict.DIFFERS


def list_drawn_cases(mixed):
    cases = []
    search.visit_drawn_cases(Run(STATSMODELS), mixed, 200, 0, cases.append)
    return cases


def test_drawn_cases_have_ties_zeros_repeated_rows_and_tiny_groups():
    linear, mixed = list_drawn_cases(False), list_drawn_cases(True)

    assert any(len(np.unique(np.column_stack([c.X, c.y]), axis=0)) < len(c.y) for c in linear)
    assert any(c.weights is not None and not c.weights.all() for c in linear)
    assert any(np.bincount(c.random[0].groups).min() == 1 for c in mixed)
    for case in linear[::20] + mixed[::5]:
        imports = "import numpy as np; from parity_tests.core.model import *"
        exec(f"{imports}\nrebuilt = {''.join(format_as_python(case))}", names := {})
        assert format_as_python(names["rebuilt"]) == format_as_python(case)


def compare_with_conditional_error(kind, has_error):
    """Return the outcome of a subject that is wrong only on data for which `has_error` is true."""
    case = load_case(f"design=normal,errors=weights,cov=cluster,rows=20,invariance={kind}")

    def read(received):
        return {"lm.coef": fit_by_qr(received)["lm.coef"] * (1 + 1e-6 if has_error(received, case) else 1)}

    return compare(case, replace(fit_by_qr, read=read))[0]


@pytest.mark.parametrize(
    ("kind", "has_error"),
    [
        ("order", lambda received, case: received.y[0] != case.y[0]),
        ("units", lambda received, case: not 0.1 < received.y[0] / case.y[0] < 10),
        ("labels", lambda received, case: received.clusters.max() > 1000),
        ("repeats", lambda received, case: len(received.y) > len(case.y)),
    ],
)
def test_error_on_a_transformed_case_names_the_transformation(kind, has_error):
    outcome = compare_with_conditional_error(kind, has_error)

    assert outcome.verdict is Verdict.DIFFERS
    assert TRANSFORMATIONS[kind].description in outcome.diagnosis
    assert compare_with_conditional_error(kind, lambda received, case: False).verdict is Verdict.AGREES
