"""`pytest --check-fits` fails the tests that make a wrong fit, and no others."""

import re

import pytest

from parity_tests.selftests.audit.watch_support import ENVIRONMENT, MODELS_SOURCE

TESTS_SOURCE = """
import unittest
import pytest
from models import fit_correct, fit_wrong

fit_correct()

@pytest.fixture(scope="module")
def shared_fit():
    return fit_wrong()

@pytest.fixture
def fit_in_teardown():
    yield
    fit_wrong()

def test_correct(): fit_correct()
def test_wrong(): fit_wrong()
def test_assertion(): assert fit_correct().nobs == 0

@pytest.mark.wrong_fit_ok
def test_exempt(shared_fit): fit_wrong()

def test_first_user(shared_fit): pass
def test_second_user(request): request.getfixturevalue("shared_fit")
def test_no_fit(): pass
def test_teardown(fit_in_teardown): pass

class TestCase(unittest.TestCase):
    def test_unit(self): fit_wrong()
"""


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    pytester.makepyfile(models=MODELS_SOURCE)

    def run_source(source, *options):
        pytester.makepyfile(test_user=source)
        return pytester.runpytest_subprocess("-p", "parity_tests.plugin", "--strict-markers", *options)

    return run_source


def find_test_names(result, outcome):
    return set(re.findall(rf"^{outcome} \S+::test_(\w+)", result.stdout.str(), re.MULTILINE))


@pytest.mark.parametrize("workers", [(), ("-n", "2", "--dist", "loadfile")], ids=["serial", "xdist"])
def test_tests_with_a_wrong_fit_fail(run_pytest, workers):
    if workers:
        pytest.importorskip("xdist")
    result = run_pytest(TESTS_SOURCE, "--check-fits", "-W", "error::RuntimeWarning", *workers)
    output = result.stdout.str()

    result.assert_outcomes(passed=4, failed=5, errors=1)
    assert find_test_names(result, "FAILED") == {"wrong", "assertion", "first_user", "second_user", "unit"}
    assert output.count("lmparity saw") == 1
    assert "lmparity saw 7 fits: 4 wrong, 3 correct." in output
    assert "models.py:11, from test_user.py:17  1 fit: 1 wrong" in output
    assert "1 test marked wrong_fit_ok" in output


def test_refit_passes_only_the_test_that_calls_it_and_internal_error_is_an_error(run_pytest):
    source = """
        import pytest
        from models import fit_below_maximum, fit_with_internal_error
        from parity_tests import check

        imported_fit = fit_below_maximum()

        @pytest.fixture(scope="module")
        def shared_fit(): return fit_below_maximum()

        def test_refit(): check(fit_below_maximum()).refit()
        def test_refit_of_fixture(shared_fit): check(shared_fit).refit()
        def test_no_refit(shared_fit): check(shared_fit)
        def test_refit_of_import(): check(imported_fit).refit()
        def test_internal_error(): fit_with_internal_error()
    """
    result = run_pytest(source, "--check-fits")

    assert find_test_names(result, "FAILED") == {"no_refit"}
    assert find_test_names(result, "ERROR") == {"internal_error"}
    assert "outside any test" not in result.stdout.str()


@pytest.mark.parametrize(
    ("function_name", "message"),
    [("fit_wrong", "1 wrong fit made"), ("fit_with_internal_error", "1 internal error")],
)
def test_failure_outside_any_test_fails_the_run(run_pytest, function_name, message):
    result = run_pytest(f"import models\nmodels.{function_name}()\ndef test_empty(): pass", "--check-fits")

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert f"{message} outside any test" in result.stdout.str()


@pytest.mark.parametrize("options", [(), ("--check-fits",)])
def test_plugin_does_not_import_statsmodels(run_pytest, options):
    source = """
        import sys, pytest
        @pytest.mark.wrong_fit_ok
        def test_modules(): assert not {"statsmodels", "numpy"} & set(sys.modules)
    """

    run_pytest(source, *options).assert_outcomes(passed=1)


def test_wrong_call_fails_its_test(run_pytest):
    source = """\
        from statsmodels.stats.sandwich_covariance import cov_hc0
        from models import WLS, X, fit_correct, y

        def test_correct(): cov_hc0(fit_correct())
        def test_wrong(): cov_hc0(WLS(y, X, weights=range(1, 13)).fit())
    """
    result = run_pytest(source, "--check-fits")

    result.assert_outcomes(passed=1, failed=1)
    assert "lmparity found 1 wrong call." in result.stdout.str()
