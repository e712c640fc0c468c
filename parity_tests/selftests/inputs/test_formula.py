"""Formulas give R's matrices, or a one-line error that names the cause."""

import json
import re

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parity_tests.core.model import InputError, Term
from parity_tests.inputs import formula as module
from parity_tests.inputs.formula import build_case
from parity_tests.inputs.table import read_table
from parity_tests.store import FIXTURES
from reference_impl import design

R = json.loads((FIXTURES / "formulas.json").read_text())
R_TOLERANCE = {"rtol": 1e-13, "atol": 1e-14}  # R wrote 15 significant digits
SIX_ROWS = pd.DataFrame(
    {"y": [1.0, 3, 2, 5, 4, 7], "x": [1, 2, 0, 4, -5, 6], "g": list("babacc"), "h": [0, 1] * 3}
)


@pytest.fixture(scope="module")
def read_lines(tmp_path_factory):
    def read_lines(lines, **options):
        path = tmp_path_factory.mktemp("table") / "data.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return read_table(path, **options)

    return read_lines


@pytest.fixture(scope="module")
def data(read_lines):
    return read_lines(R["csv"])


def make_csv_lines(cells):
    return ["y;x", *(f"{y};{cell}" for y, cell in enumerate(cells.split("|")))]


@pytest.mark.parametrize("formula", R["models"])
def test_case_is_what_r_builds(data, formula):
    case, expected = build_case(data, formula), R["models"][formula]

    assert_allclose(case.y, expected["y"], **R_TOLERANCE)
    assert_allclose(case.X.T, expected["X"], **R_TOLERANCE)
    first = min(expected["assign"])
    assert [i for i, term in enumerate(case.terms, first) for _ in term.columns] == expected["assign"]
    assert [j for term in case.terms for j in term.columns] == list(range(len(case.names)))
    # lme4 lists nested groups from the inside out.
    actual = sorted((pd.factorize(term.groups)[0].tolist(), term.Z.T.tolist()) for term in case.random)
    assert actual == sorted((term["groups"], term["Z"]) for term in expected["random"])


@pytest.mark.parametrize("formula", [f for f in R["models"] if re.fullmatch(r"y ~ [abxz01 :*/+-]+", f)])
def test_the_reference_codes_factors_as_r_does(data, formula):
    rows = data.dropna(subset=["y", *["z"] * ("z" in formula)])
    variables = {name: np.array(rows[name].tolist()) for name in "abxz"}
    terms = [term.name.split(":") if term.variables else [] for term in build_case(data, formula).terms]

    assert_allclose(design.model_matrix(variables, terms).T, R["models"][formula]["X"], **R_TOLERANCE)


@pytest.mark.parametrize(
    "term",
    [
        "bs(x, df=6, include_intercept=True)",
        "bs(x, knots=[-1, 0.5], degree=2, lower_bound=-4, upper_bound=4)",
        "cr(x, df=4, constraints='center')",
        "cr(x, knots=[0], lower_bound=-3, upper_bound=3)",
        "standardize(x, rescale=False)",
        "C(k, Poly)",
    ],
)
def test_statsmodels_functions_give_patsys_columns(data, term):
    rows = data.dropna(subset="y")

    assert_allclose(build_case(rows, f"y ~ {term}").X, patsy.dmatrix(term, rows), **R_TOLERANCE)


@pytest.mark.parametrize("term", ["bs(x, df=4)", "bs(x, df=1, degree=1)", "0 + cr(x, df=3)", "z:bs(x, df=3)"])
def test_the_columns_of_a_spline_have_patsys_names(data, term):
    rows = data.dropna()

    assert list(build_case(rows, f"y ~ {term}").names) == patsy.dmatrix(term, rows).design_info.column_names


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("np.log(y) ~ np.sqrt(z) + np.power(x, 2)", "log(y) ~ sqrt(z) + I(x^2)"),
        ("Q('y') ~ C(k) * Q(\"x\")", "y ~ factor(k) * `x`"),
        ("y ~ (a + b)**2 + C(k, Treatment)", "y ~ a * b + factor(k)"),
        ("y ~ center(x) + I(z**2) + I(z ^ 2)", "y ~ I(x - mean(x)) + I(z^2)"),
    ],
)
def test_statsmodels_spelling_means_the_same(data, python, r):
    assert_array_equal(build_case(data, python).X, build_case(data, r).X)
    assert_array_equal(build_case(data, python).y, build_case(data, r).y)


def test_other_contrasts():
    assert build_case(SIX_ROWS, "y ~ C(g, Sum)").X[:, 1].tolist() == [0, 1, 0, 1, -1, -1]
    case = build_case(SIX_ROWS, "y ~ C(g, Treatment(reference='b'))")
    assert case.X[:, 1:].T.tolist() == [[0, 1, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1]]


def test_names_and_terms(data):
    case = build_case(data, "y ~ b * I(x^2) + I(x ** 2):a + (x | a/b)", name="trial", reml=False)

    assert case.names[:5] == ("Intercept", "b[T.v]", "I(x^2)", "b[T.v]:I(x^2)", "I(x^2):a[T.q]")
    assert case.terms[0] == Term("Intercept", (0,), frozenset())
    assert case.terms[-1] == Term("I(x^2):a", (4, 5), frozenset({"a", "I(x^2)"}))
    assert [(t.name, t.names) for t in case.random] == [(g, ("Intercept", "x")) for g in ("a", "a:b")]
    assert (case.name, case.reml, case.has_constant) == ("trial", False, True)


def test_has_constant_looks_at_the_columns():
    assert not build_case(SIX_ROWS, "y ~ 0 + g + I(0 * x)").has_constant
    assert build_case(SIX_ROWS.assign(one=2), "y ~ 0 + x + one").has_constant


@pytest.mark.parametrize(
    "name", ["a.b", "class", "C", "I", "log", "np", "sign", "größe", "`a b|~`", "`2020`"]
)
def test_any_name_can_be_a_column(name):
    frame = SIX_ROWS.assign(**{name.strip("`"): SIX_ROWS["y"] + 1})

    case = build_case(frame, f"x ~ {name} + I(np.log({name})) + C(h)")

    assert_array_equal(case.X[:, 1:].T, [SIX_ROWS["y"] + 1, np.log(SIX_ROWS["y"] + 1), SIX_ROWS["h"]])


def test_rows_are_dropped_with_their_weights_and_clusters():
    frame = SIX_ROWS.assign(w=[0, 1, None, 3, 4, 5], g=["b", None, "z", "a", "c", "b"], unused=np.nan)

    case = build_case(frame, "y ~ x", weights="w", cluster=["g", "h"])

    assert (case.y.tolist(), case.weights.tolist()) == ([1, 5, 4, 7], [0, 3, 4, 5])
    assert (case.cov_type, case.clusters.T.tolist()) == ("cluster", [[1, 0, 2, 1], [0, 1, 0, 1]])
    assert build_case(SIX_ROWS, "y ~ x", cluster=["h"]).clusters.tolist() == [0, 1] * 3
    assert build_case(SIX_ROWS, "y ~ x", maxlags=0).cov_type == "HAC"


def test_the_input_frame_is_not_mutated():
    frame = pd.DataFrame(
        {
            "y": pd.array([1, 2, None, 4, 5, 6, 7], "Int64"),
            0: np.array([100, 2, 3, 4, 5, 6, 7], np.int8),
            "g": pd.Categorical(list("lhmlhlh"), categories=list("ulmh"), ordered=True),
            "t": pd.array([True, False, None, False, True, True, False], "boolean"),
            "day": pd.to_datetime([1, 1, 3, 2, 2, 1, 2], unit="D"),
        }
    ).set_axis(list("aabbcca"))
    before = frame.copy()

    case = build_case(frame, "y ~ I(`0` * `0`) + g + t + (1 | day)")

    assert case.names[2:] == ("g[T.h]", "t[T.True]")
    assert case.X[:, 1:].T.tolist() == [[10000, 4, 16, 25, 36, 49], [0, 1, 0, 1, 0, 1], [1, 0, 0, 1, 1, 0]]
    assert case.random[0].groups.tolist() == [0, 0, 1, 1, 0, 1]
    case.X[:], case.y[:] = 0, 0
    pd.testing.assert_frame_equal(frame, before)


def test_an_empty_cell_keeps_its_column(data):
    case = build_case(data[(data["a"] != "r") | (data["b"] != "v")], "y ~ a * b")

    assert [name for name, x in zip(case.names, case.X.T, strict=True) if not x.any()] == ["a[T.r]:b[T.v]"]


def test_numerals_are_labels_or_numbers_as_the_formula_says(read_lines):
    frame = read_lines(make_csv_lines("007|7|10|7|007|10"))

    assert build_case(frame, "y ~ x").X[:, 1].tolist() == [7, 7, 10, 7, 7, 10]
    assert build_case(frame, "y ~ 0 + C(x)").names == ("C(x)[007]", "C(x)[7]", "C(x)[10]")
    long = read_lines(make_csv_lines("1234567890123456789|1234567890123456788|NA|1234567890123456789"))
    assert build_case(long, "y ~ (1 | x)").random[0].groups.tolist() == [1, 0, 1]
    assert build_case(read_lines(make_csv_lines("1|1.0|2|2")), "y ~ C(x)").names == ("Intercept", "C(x)[T.2]")
    with pytest.raises(InputError, match=r"both '1\.1' and '1\.10'"):
        build_case(read_lines(make_csv_lines("1.1|1.10|2|2")), "y ~ (1 | x)")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1|2|none|2|1", "'none' in data row 3.*--na-values"),
        ("1|1|1|1|?|-|x", r"'\?' in data row 5"),
        ("kg|1|2|1|2", "'kg' in data row 1.*units"),
        ("1,5|2,5|1.5|2,5", "'1.5' in data row 3.*',' as the decimal separator"),
        ("1,5|2,5|none|2,5", "'none' in data row 3"),
        ("950|1.200|950|15.300", "'1.200' in data row 2.*two ways"),
        ("5%|6%|5%|6%", "'5%'"),
        ("1.5 kg|2 kg|3 kg|2 kg", r"'1\.5 kg'"),
    ],
)
def test_numbers_become_a_factor_only_on_request(read_lines, cells, message):
    frame, levels = read_lines(make_csv_lines(cells)), len(set(cells.split("|")))

    with pytest.raises(InputError, match=message):
        build_case(frame, "y ~ x")
    assert len(build_case(frame, "y ~ factor(x)").names) == levels
    assert build_case(frame, "y ~ (1 | x)").random[0].groups.max() + 1 == levels


def test_a_title_as_wide_as_the_table_is_named(read_lines):
    with pytest.raises(InputError, match=r"'Trial, May'.*--skip-rows"):
        build_case(read_lines(["Trial, May", "y,x", "1,2", "3,4"]), "y ~ x")


def get_error_message(frame, formula, **options):
    with pytest.raises(InputError) as raised:
        build_case(frame, formula, **options)
    assert str(raised.value).isprintable()
    return str(raised.value)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "cannot read the formula"),
        ("~ x", "from '~ x' on"),
        ("y ~ x +", "to its end"),
        ("y ~ x ~ g", "from '~ g' on"),
        ("y ~ x \x1b", r"\x1b"),
        ("y ~ " + "(" * 2000 + "x" + ")" * 2000, "nested too deeply"),
        ("y ~ x" + " + x" * 9000, "limit of 20,000 characters"),
        ("y ~ X", "no column 'X'; did you mean 'x'?"),
        ("y ~ . - gg", "did you mean 'g'?"),
        ("y ~ x^2", "write I(x^2)"),
        ("y ~ g + x**2", "write I(x**2)"),
        ("y ~ (x + g)^0.5", "integer"),
        ("y ~ 2 * x", "inside I()"),
        ("y ~ g:(1 + x)", "'1' is not a term here"),
        ("y ~ (x - x) * g", "no terms"),
        ("y ~ I(0 < x < 2)", "cannot be chained"),
        ("y ~ I(g == 'A')", "holds the text 'A'"),
        ("y ~ C(g, Treatment('z'))", "'z' is not among the levels"),
        ("y ~ x + offset(h)", "I(y - z)"),
        ("y ~ poly(h, 2)", "from 1 to 1"),
        ("y ~ bs(x, df=2)", "df of 'bs(x, df=2)' must be an integer from 3 to 1000"),
        ("y ~ bs(x, df=1e9)", "from 3 to 1000"),
        ("y ~ bs(x, df=4, knots=1)", "left out when knots are given"),
        ("y ~ bs(x, knots=c(1, 9))", "lie between -5 and 6"),
        ("y ~ bs(x, knots=mean(x))", "number literals"),
        ("y ~ bs(x, lower_bound=0)", "hold the data"),
        ("y ~ bs(x, degre=2)", "bs takes each of df, knots, degree"),
        ("y ~ bs(h, df=6)", "ties put a knot"),
        ("y ~ bs(I(0 * x))", "nonempty"),
        ("y ~ cr(x)", "df of 'cr(x)' must be"),
        ("y ~ cr(x, df=3, constraints=1)", '"center"'),
        ("y ~ standardize(x, center=False)", "is not supported"),
        ("y ~ print(x)", "'print(x)' is not supported"),
        ("y ~ np.cumsum(x)", "'np.cumsum(x)' is not supported"),
        ("y ~ I([v for v in x])", "cannot read the formula"),
        ("y ~ log(abs(x))", "'log(abs(x))' is infinite in data row 3"),
        ("y ~ I(sqrt(x) > 1)", "'sqrt(x)' is undefined (NaN) in data row 5"),
        ("y ~ I(1e200 * x):I(1e200 * h)", "is not finite in data row 2"),
        ("g ~ x", "'g' holds 'b' in data row 1"),
        ("1 ~ x", "uses no column"),
        ("y ~ x + y", "also a predictor"),
        ("y ~ 0", "no fixed term"),
        ("y ~ g * x", "no residual degrees of freedom: 6 complete rows for 6"),
        ("y ~ g * x + h", "fewer rows than coefficients"),
        ("y ~ x + 1 | g", "by itself"),
        ("y ~ x:(1 | g)", "by itself"),
        ("y ~ (0 | g)", "is not like"),
        ("y ~ (1 | g + h)", "is not like"),
        ("y ~ (1 | g) + (x | g)", "same effect"),
        ("y ~ (1 | x)", "a group per row"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_bad_formula_is_rejected(formula, message):
    assert message in get_error_message(SIX_ROWS, formula)


@pytest.mark.parametrize(
    ("values", "formula", "options", "message"),
    [
        ([1, np.inf] * 3, "y ~ v", {}, "'v' is infinite in data row 2"),
        (np.nan, "y ~ v", {}, "no rows are left"),
        ("a", "y ~ v", {}, "only one level"),
        ("a", "y ~ (1 | v)", {}, "only one group"),
        ("a", "y ~ x", {"cluster": ["v"]}, "only one cluster"),
        (["1", "2"] * 3, "y ~ v", {}, "factor(v)"),
        (pd.Timestamp(0), "y ~ v", {}, "datetime64 values"),
        ([1, -2] * 3, "y ~ x", {"weights": "v"}, "negative weight, -2, in data row 2"),
        (0, "y ~ x", {"weights": "v"}, "every weight"),
        ([1, 0, 0] * 2, "y ~ x", {"weights": "v"}, "2 rows of positive weight"),
        (1, "y ~ x", {"weights": "V"}, "did you mean 'v'"),
        (1, "y ~ (1 | g)", {"weights": "v"}, "cannot go with weights"),
        (1, "y ~ (1 | g)", {"cov_type": "HC1"}, "cannot go with HC1"),
        (1, "y ~ x", {"cov_type": "HC9"}, "not 'HC9'"),
        (1, "y ~ x", {"cov_type": "cluster"}, "needs --cluster"),
        (1, "y ~ x", {"cov_type": "HAC"}, "needs --maxlags"),
        (1, "y ~ x", {"cov_type": "HC3", "cluster": ["g"]}, "cannot go with --cluster"),
        (1, "y ~ x", {"cluster": ["g"], "maxlags": 1}, "cannot go with --maxlags"),
        (1, "y ~ x", {"cluster": ["g", "g"]}, "two different"),
        (1, "y ~ x", {"cluster": ["g", "h", "x"]}, "two different"),
        (1, "y ~ x", {"maxlags": -1}, ">= 0"),
        (1, "y ~ x", {"maxlags": 1.5}, "integer"),
        (1, "y ~ x", {"maxlags": 6}, "less than the number of rows"),
    ],
)
def test_bad_data_or_options_are_rejected(values, formula, options, message):
    assert message in get_error_message(SIX_ROWS.assign(v=values), formula, **options)


@pytest.mark.parametrize(
    "formula", ["y ~ te(x, h)", "y ~ C(g, Helmert)", "y ~ I(x[0])", "y ~ {x}", "y ~ (1 | g + h)"]
)
def test_a_rejected_formula_points_to_the_check_of_a_fit(formula):
    assert "check(results)" in get_error_message(SIX_ROWS, formula)


def test_levels_keep_their_original_text(read_lines):
    frame = read_lines(make_csv_lines("0,50|1,00|0,50|02|1,00|02"))

    assert build_case(frame, "y ~ 0 + C(x)").names == ("C(x)[0,50]", "C(x)[1,00]", "C(x)[02]")
    for base in ("1", "'1,00'"):
        case = build_case(frame, f"y ~ C(x, Treatment({base}))")
        assert case.X[:, 1:].any(axis=1).tolist() == [1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize("typo", ["Low", "low.", "ｌｏｗ"])
def test_a_typo_becomes_a_level_only_in_an_explicit_factor(typo):
    frame, notes = SIX_ROWS.assign(g=["low", "low", typo, "high", "high", "high"]), []

    assert f"{typo!r} once, beside 'low'" in get_error_message(frame, "y ~ g")
    assert len(build_case(frame, "y ~ factor(g)", notes=notes).names) == 3
    assert notes == [f"In 'g', these were kept as different levels: {typo!r}, 'low'."]


def test_levels_that_differ_in_case_and_repeat_are_levels():
    assert build_case(SIX_ROWS.assign(g=["AA", "Aa", "aa"] * 2), "y ~ g").names[1:] == ("g[T.Aa]", "g[T.aa]")


def test_a_repeated_name_matters_only_if_it_is_used():
    frame = SIX_ROWS.set_axis(["y", "x", "g", "g"], axis=1)

    assert build_case(frame, "y ~ x").names == ("Intercept", "x")
    assert "2 columns are named 'g'" in get_error_message(frame, "y ~ g")


def test_sizes_past_the_limits_are_rejected(monkeypatch):
    ids = pd.DataFrame({"y": 1.0, "id": np.arange(50_000)})
    assert "adds 49,999 columns" in get_error_message(ids, "y ~ C(id)")
    assert "more terms than the limit" in get_error_message(pd.DataFrame(np.eye(40)), "`0` ~ .^20")
    monkeypatch.setattr(module, "MAX_CELLS", 11)
    assert "11 cells" in get_error_message(SIX_ROWS, "y ~ x")
    monkeypatch.setattr(module, "MAX_ROWS", 5)
    assert "limit of 5" in get_error_message(SIX_ROWS, "y ~ 1")
