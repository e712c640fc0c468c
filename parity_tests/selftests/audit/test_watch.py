"""`lmparity watch` checks a script's fits, and does not change the script's behavior."""

import os
import signal
import subprocess
import sys
from textwrap import dedent

import numpy as np
import pytest
import statsmodels.api as sm

from parity_tests import api
from parity_tests.selftests.audit.watch_support import ENVIRONMENT, MODELS_SOURCE

WATCH_COMMAND = [sys.executable, "-c", "from parity_tests.cli import main; raise SystemExit(main())", "watch"]


@pytest.fixture
def run_script(tmp_path):
    """Return a function that writes `source` to a script beside `models.py`, and runs it."""
    (tmp_path / "work").mkdir()
    (tmp_path / "work/models.py").write_text(MODELS_SOURCE)

    def run_source(source, *arguments, command=WATCH_COMMAND, variables=(), **options):
        (tmp_path / "work/analysis.py").write_text(dedent(source))
        return subprocess.run(
            [*command, "work/analysis.py", *arguments],
            cwd=tmp_path,
            env=ENVIRONMENT | dict(variables),
            capture_output=True,
            text=True,
            **options,
        )

    return run_source


@pytest.mark.parametrize("context_aware", ["0", "1"])
def test_script_output_warnings_and_traceback_are_unchanged(run_script, context_aware):
    source = """\
        import pickle, random, sys, warnings
        print(__name__, __file__, sys.argv, sys.path, "numpy" in sys.modules, input())
        import numpy as np
        import statsmodels.api as sm
        from models import X, y

        np.random.seed(1), random.seed(1)
        groups = np.arange(12) // 3
        fit = sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        warnings.warn("after a fit")
        print(sorted(vars(fit._results)), sorted(fit._cache), sorted(vars(fit.model)), fit.f_pvalue)
        mixed = sm.MixedLM(y / 100, X, groups).fit()  # raises a ConvergenceWarning for this line
        print(mixed.summary(), len(pickle.dumps(mixed)), sorted(vars(mixed.model)))
        def add_jitter(x):
            print("called")
            return x + np.random.random(len(x))
        jittered = sm.formula.ols("y ~ add_jitter(x)", {"y": y, "x": X[:, 1]}).fit(method="qr")
        print(jittered.predict({"x": X[:2, 1]}), jittered.get_prediction({"x": X[:2, 1]}).conf_int())
        print(np.random.random(), random.random(), np.geterr(), warnings.filters)
        fit.get_robustcov_results("HC9")
    """
    options = {"input": "typed\n", "variables": {"PYTHON_CONTEXT_AWARE_WARNINGS": context_aware}}
    expected = run_script(source, "--help", "--", "a b", command=[sys.executable], **options)
    actual = run_script(source, "--help", "--", "a b", **options)

    assert "ConvergenceWarning" in expected.stderr
    assert "UserWarning: after a fit" in expected.stderr
    assert "cov_type not recognized" in expected.stderr
    assert actual.stdout == expected.stdout
    assert actual.stderr.startswith(expected.stderr + "lmparity saw 3 fits")
    assert "not checked" not in actual.stderr
    assert actual.returncode == expected.returncode == 1


def test_module_runs_with_its_arguments_and_fails_at_a_wrong_call(run_script):
    source = """\
        import sys
        from statsmodels.stats.outliers_influence import OLSInfluence
        from .models import WLS, X, y
        results = WLS(y, X, weights=range(1, 13)).fit()
        OLSInfluence(results).cooks_distance
        print(__name__, sys.argv[1:])
    """
    process = run_script(source, "--help", "--", "a", command=[*WATCH_COMMAND, "-m", "work.analysis"])

    assert (process.returncode, process.stdout) == (1, "__main__ ['work/analysis.py', '--help', '--', 'a']\n")
    assert "work/analysis.py:5  1 call: 1 wrong" in process.stderr


def test_wrong_fit_is_reported_by_call_site_with_status_1(run_script):
    process = run_script("""\
        import os, sys
        import models
        models.fit_correct()
        models.fit_wrong()
        os.chdir("/")
        sys.stderr.close()
        sys.exit(0)
    """)
    rng = np.random.default_rng(0)
    X, y = np.c_[np.ones(12), rng.normal(size=12)], rng.normal(size=12)

    assert (process.returncode, process.stdout) == (1, "")
    assert "lmparity saw 2 fits: 1 wrong, 1 correct." in process.stderr
    assert "work/models.py:8, from work/analysis.py:3  1 fit: 1 correct" in process.stderr
    assert "work/models.py:11, from work/analysis.py:4  1 fit: 1 wrong" in process.stderr
    assert api.check(sm.WLS(y, X, np.arange(12) > 3).fit()).headline in " ".join(process.stderr.split())


@pytest.mark.parametrize(
    ("statements", "expected_status", "expected_text"),
    [
        ("fit_correct(); OLS(y, X).fit_regularized()", 0, "Not checked: OLS.fit_regularized"),
        ("OLS(y, X).fit_regularized()", 1, "Nothing was checked"),
        ("fit_correct(); fit_with_internal_error()", 2, "ZeroDivisionError: injected"),
        ("check(fit_below_maximum()).refit()", 0, "1 replaced by refit(), 1 correct"),
    ],
)
def test_exit_status_follows_the_fits(run_script, statements, expected_status, expected_text):
    process = run_script(f"from models import *\nfrom parity_tests import check\n{statements}")

    assert expected_text in process.stderr
    assert process.returncode == expected_status


@pytest.mark.parametrize(
    ("statement", "expected_status"),
    [("sys.exit(7)", 7), ("os._exit(3)", 3), ("os.kill(os.getpid(), 15)", 128 + signal.SIGTERM), ("", 1)],
)
def test_script_without_fits_keeps_a_nonzero_status_and_otherwise_gets_1(
    run_script, statement, expected_status
):
    process = run_script(f"import os, sys\n{statement}")

    assert process.returncode == expected_status
    assert "nothing was checked" in process.stderr


def test_failed_log_write_gives_status_2(run_script):
    process = run_script("""\
        import resource, models
        models.fit_correct()
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        models.fit_wrong()
    """)

    assert process.returncode == 2
    assert "the script exited with status 0, but writing to" in process.stderr


def test_fits_in_threads_child_processes_and_exit_handlers_are_observed(run_script):
    process = run_script("""\
        import atexit, multiprocessing, threading
        import models

        if __name__ == "__main__":
            for start_method in ("spawn", "fork"):
                child = multiprocessing.get_context(start_method).Process(target=models.fit_correct)
                child.start()
                child.join()
            atexit.register(models.fit_correct)
            for _ in range(3):
                threading.Timer(0.1, models.fit_correct).start()
    """)

    assert process.returncode == 0
    assert "lmparity saw 6 fits: 6 correct." in process.stderr


def test_lazy_import_of_statsmodels_is_observed(run_script):
    process = run_script("""\
        lazy import statsmodels.api as sm
        sm.OLS([1, 3, 2, 7], [[1, 0], [1, 1], [1, 2], [1, 3]]).fit()
    """)

    assert (process.returncode, process.stderr.splitlines()[0]) == (0, "lmparity saw 1 fit: 1 correct.")


def test_shadowed_sitecustomize_is_imported(run_script, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("value = 42")
    python_path = os.pathsep.join([str(tmp_path), ENVIRONMENT["PYTHONPATH"]])

    process = run_script(
        "import sitecustomize; print(sitecustomize.value)", variables={"PYTHONPATH": python_path}
    )

    assert process.stdout == "42\n"


@pytest.mark.parametrize(
    ("arguments", "message"), [((), "needs a script"), (("none.py",), "no script 'none.py'")]
)
def test_usage_error_is_one_line_with_status_2(lmparity, arguments, message):
    process = lmparity("watch", *arguments)

    assert (process.status, process.err.count("\n")) == (2, 1)
    assert message in process.err
