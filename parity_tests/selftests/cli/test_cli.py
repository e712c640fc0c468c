import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

from parity_tests.selftests import subjects
from parity_tests.store import FIXTURES

EXAMPLE = FIXTURES / "regression_n30.csv"
WRONG = f"{subjects.__file__}:divide_by_n"


def run_python(*args, **options):
    code = "import sys; from parity_tests.cli import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, *args[:2], "-c", code, *args[2:]], capture_output=True, text=True, **options
    )


def test_help_imports_no_numerical_library():
    result = run_python("-X", "importtime", "--help")

    assert result.returncode == 0
    assert "argparse" in result.stderr
    assert not any(name in result.stderr for name in ("numpy", "scipy", "pandas", "flint"))


def test_nothing_that_a_subject_prints_reaches_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os, numpy as np\n"
        "print('on import')\n"
        "def fit(case):\n"
        "    print('from Python'); os.write(1, b'from C')\n"
        "    return {'lm.df_resid': np.nan}\n"
    )
    result = run_python(
        "-X", "utf8", "run", "--subject", "noisy.py:fit", "--examples", "2", "--json", cwd=tmp_path
    )

    assert result.returncode == 1
    assert json.loads(result.stdout)["outcomes"][0]["gap"] is None
    assert "from C" in result.stderr


def test_run_json(lmparity):
    result = lmparity("run", "--examples", 3, "--seed", 5, "--only", "lm.se", "--json")

    assert result.status == 0
    assert result.json["environment"]["seed"] == 5
    assert (
        len(result.json["outcomes"])
        == sum(result.json["counts"].values()) - result.json["counts"]["agrees"]
        > 0
    )
    assert {"case", "quantity", "verdict", "gap", "allowance", "diagnosis"} <= set(result.json["outcomes"][0])


def test_a_failure_shows_its_evidence_saves_its_data_and_repeats(lmparity, tmp_path):
    result = lmparity("run", "--subject", WRONG, "--examples", 3, "--save", tmp_path / "data")

    assert result.status == 1
    assert all(
        word in result.out for word in ("reference", "yours", "correct digits", "divided by n,", "HC3")
    )
    assert list(pd.read_csv(tmp_path / "data" / "lm.sigma2.csv"))[:2] == ["y", "Intercept"]
    repeat = next(line for line in result.out.splitlines() if line.startswith("  repeat"))
    repeated = lmparity(*shlex.split(repeat)[2:])
    assert repeated.status == 1
    assert repeat in repeated.out


def test_statsmodels_fails_without_known_defects(lmparity):
    case = ("run", "--case", "design=normal,errors=zero_weights", "--only", "lm.df_resid")

    assert lmparity(*case).status == 0
    assert lmparity(*case, "--no-ledger").status == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "COMMAND"),
        (["run", "--examples", "0"], "at least 1"),
        (["run", "--seed", "-1"], "at least 0"),
        (["run", "--only", "lm.coeff"], "did you mean 'lm.coef'"),
        (["run", "--case", "design=nomal"], "did you mean 'normal'"),
        (["run", "--case", "design=normal,rows=99999999"], "from 2 to 20000"),
        (["run", "--subject", "statsmodel"], "module:function"),
        (["run", "--subject", "absent.py:fit"], "no file 'absent.py'"),
        (["run", "--subject", "absent:fit"], "ModuleNotFoundError"),
        (["run", "--subject", WRONG + "s"], "did you mean 'divide_by_n'"),
        (["check", "absent.csv", "y ~ x"], "absent.csv"),
        (["check", EXAMPLE, "y ~ X1"], "'x1'"),
        (["check", EXAMPLE, "y ~ x1", "--only", "lmm.*"], "applies to this model"),
        (["check", EXAMPLE, "y ~ I(x1 * 1e100)"], "rescale"),
        (["check", EXAMPLE, "y ~ 0 + I(0 * x1)"], "nothing to estimate"),
        (["check", EXAMPLE, "y ~ x1", "--html", EXAMPLE], "overwrite the data"),
        (["snapshot", "absent/file.json", "--subject", WRONG], "cannot write"),
    ],
)
def test_bad_input_prints_a_one_line_error(lmparity, args, message):
    result = lmparity(*args)

    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


@pytest.mark.parametrize("args", [["run", "--case", "longley"], ["check", EXAMPLE, "y ~ x1"]])
def test_internal_error_exits_with_status_2(lmparity, monkeypatch, args):
    monkeypatch.setattr("parity_tests.harness.comparison.evaluation.compare_value", lambda *_: 1 / 0)
    monkeypatch.setattr(
        "parity_tests.cli.supervisor.START_METHOD", "fork"
    )  # so that the run's process has the bug
    result = lmparity(*args)

    assert (result.status, result.out) == (2, "")
    assert "a bug in lmparity" in result.err and "ZeroDivisionError" in result.err


def test_the_pytest_helper_names_the_quantity_that_fails(pytester):
    pytester.makepyfile(
        "from parity_tests import parametrize\n"
        f"@parametrize({WRONG!r}, examples=5)\n"
        "def test_parity(check): check()\n"
    )
    result = pytester.runpytest_subprocess("-v")

    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*test_parity[[]lm.sigma2[]] FAILED*", "*repeat*lmparity run --subject*"])


@pytest.mark.parametrize(
    "read",
    [
        lambda case: {},
        lambda case: 1 / 0,
        lambda case: subjects.fit_coefficients(case) | {"lm.coeff": 0},
        lambda case: subjects.fit_coefficients(case) | ({"lm.r2": 2} if case.name == "longley" else {}),
    ],
)
def test_the_pytest_helper_fails_on_ids_unknown_at_collection(read):
    from parity_tests.parametrized import make_test_parameters

    last = make_test_parameters(read, examples=30)[-1]

    assert last.id == "the-rest"
    with pytest.raises(pytest.fail.Exception):
        last.values[0]()
