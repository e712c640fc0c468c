"""`check --match` traces a number to its convention, and the calls that it prints give that number."""

import json
import re
import shlex
from functools import cache
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.regression.tests.results import results_grunfeld_ols_robust_cluster as stata_panel
from statsmodels.regression.tests.results import results_macro_ols_robust as stata_series
from statsmodels.stats.sandwich_covariance import cov_hac

from parity_tests import InputError, check
from parity_tests.audit.conventions import CHOICES
from parity_tests.audit.conventions.calls import IMPORTS
from parity_tests.store import FIXTURES

R_CLAIMS = json.loads((FIXTURES / "conventions.json").read_text())["claims"]
pytestmark = pytest.mark.filterwarnings("ignore")  # of statsmodels, on the fits that we make here


def load_fixture(name):
    return pd.read_csv(FIXTURES / f"{name}.csv")


def trace_claim(claim, *args, **options):
    return check(*args, match=claim, **options).matches[0]


def list_reason_ids(match):
    return [{reason.id for reason in explanation.reasons} for explanation in match.explanations]


def has_choices(match, choices):
    return any(set(choices) <= found for found in list_reason_ids(match))


def run_code(call, **names):
    *statements, last = call.split("\n")
    exec("\n".join([IMPORTS, *statements]), names)
    return float(eval(last, names))


# Public reports of a result that differs from R's, Stata's or SPSS's. The last item: statsmodels can give it.
REPORTS = [
    ("firm-effects", "y ~ x + C(firm)", "--cluster firm", "se:x=0.173692", "cluster-nested-dummies", True),
    ("two-way", "y ~ x", "--cluster firm --cluster year", "pvalue:x=1.4125e-25", "t-residual-df", True),
    ("newey-west", "y ~ x", "--maxlags 4", "se:x=0.0837145", "newey-west-factor", True),
    ("newey-west", "y ~ x", "--maxlags 4", "se:x=0.0936641", "newey-west-of-r", False),
    ("counts", "y ~ x", "--weights n", "se:x=0.0347868", "frequency-weights", True),
    ("aic", "y ~ x", "", "aic=48.0346", "scale-counted", True),
    ("type3", "y ~ a*b", "", "anova3_ss:a=24.904", "sum-to-zero", True),
    ("term-order", "y ~ x + a", "", "anova1_ss:a=19.5317", "factors-first", True),
    ("few-groups", "y ~ arm + t + (1 | g)", "", "pvalue:arm=0.057518", "satterthwaite", False),
]


@pytest.mark.parametrize(("name", "formula", "options", "claim", "choice", "possible"), REPORTS)
def test_a_reported_number_is_traced_and_one_3_percent_off_is_not(
    lmparity, name, formula, options, claim, choice, possible
):
    what, number = claim.split("=")
    claims = [claim, *(f"{what}={float(number) * factor:.5e}" for factor in (0.97, 1.03))]
    arguments = [
        FIXTURES / f"claims/{name}.csv",
        formula,
        *options.split(),
        *(f"--match={c}" for c in claims),
    ]

    found, *perturbed = matches = lmparity("check", *arguments, "--json").json["matches"]

    assert [match["claim"] for match in matches] == claims
    assert [explanation["ids"] for explanation in found["explanations"]] == [[choice]]
    assert not found["too_few_digits"]
    assert [(match["explanations"], len(match["nearest"]) > 0) for match in perturbed] == [([], True)] * 2
    call = found["explanations"][0]["call"]
    assert bool(call) == possible
    if call:
        assert run_code(call, data=load_fixture(f"claims/{name}")) == pytest.approx(
            float(number), rel=1e-4, abs=0
        )


@pytest.mark.parametrize(
    "record", R_CLAIMS, ids=lambda record: f"{'+'.join(record['choices'])}-{record['what']}"
)
def test_each_number_of_r_is_traced_to_its_choices(record):
    is_mixed, data = "|" in record["formula"], pd.read_csv(FIXTURES / record["file"])
    claim = f"{record['what']}={record['value']:.{5 if is_mixed else 11}e}"
    perturbed = [f"{record['what']}={record['value'] * factor:.5e}" for factor in (0.97, 1.03)]

    match, *others = check(data, record["formula"], match=[claim, *perturbed], **record["options"]).matches

    assert has_choices(match, record["choices"])
    assert [other.explanations for other in others] == [[], []]
    for call in filter(None, (explanation.call for explanation in match.explanations)):
        assert run_code(call, data=data) == pytest.approx(
            record["value"], rel=3e-4 if is_mixed else 1e-8, abs=0
        )


@cache
def load_macro():
    d = sm.datasets.macrodata.load_pandas().data
    growth = 400 * np.log(d[["realinv", "realgdp"]]).diff()
    return growth.assign(rate=d.realint.shift()).dropna(), "realinv ~ realgdp + rate"


@cache
def load_grunfeld():
    return sm.datasets.grunfeld.load_pandas().data[:200], "invest ~ value + capital"


TWO_WAY = {"cluster": ["firm", "year"]}
STATA_CLAIMS = [
    (stata_series.results_hc0, load_macro, {}, "se", "HC1"),
    (stata_series.results_ivhc0_large, load_macro, {}, "se", "HC0"),
    (stata_series.results_newey4, load_macro, {"maxlags": 4}, "se", "newey-west-factor"),
    (stata_series.results_ivhac4_large, load_macro, {"maxlags": 5}, "se", "bandwidth"),
    (stata_series.results_ivhac4_large, load_macro, {"maxlags": 4}, "pvalue", "normal"),
    (stata_panel.results_cluster, load_grunfeld, {"cluster": "firm"}, "se", "cluster-usual"),
    (stata_panel.results_cluster, load_grunfeld, {"cluster": "firm"}, "pvalue", "t-cluster-df"),
    (stata_panel.results_cluster_large, load_grunfeld, {"cluster": "firm"}, "se", "cluster-plain"),
    (stata_panel.results_cluster_2groups_small, load_grunfeld, TWO_WAY, "se", "fewest-clusters"),
]


@pytest.mark.parametrize(
    ("stata", "data", "options", "what", "choice"), STATA_CLAIMS, ids=[s[-1] for s in STATA_CLAIMS]
)
def test_each_run_of_stata_is_traced(stata, data, options, what, choice):
    frame, formula = data()
    value = stata.params_table[1, {"se": 1, "pvalue": 3}[what]]  # Stata holds its data to seven digits

    match = trace_claim(f"{what}:{formula.split()[-1]}={value:.3e}", frame, formula, **options)

    assert has_choices(match, [choice])


def fit_ols(name, formula, **options):
    return smf.ols(formula, load_fixture(name)).fit(**options)


def fit_clustered(*columns):
    groups = (
        load_fixture("claims/two-way")[list(columns)].apply(lambda column: column.factorize()[0]).squeeze()
    )
    return fit_ols("claims/two-way", "y ~ x", cov_type="cluster", cov_kwds={"groups": groups})


def fit_series(**options):
    return fit_ols("claims/newey-west", "y ~ x", **options)


def fit_weighted(name="claims/counts", column="n"):
    return smf.wls("y ~ x", load_fixture(name), weights=load_fixture(name)[column]).fit()


def fit_mixed():
    return smf.mixedlm("y ~ x", load_fixture("mixed/u40"), groups="g").fit()


def fit_anova():
    return fit_ols("claims/term-order", "y ~ x + a")


# Each choice that statsmodels is said to make: a fit, and what it gives.
STATSMODELS_CLAIMS = {
    "classical": (fit_series, "se:x", lambda fit: fit.bse["x"]),
    "HC1": (fit_series, "se:x", lambda fit: fit.get_robustcov_results().bse[1]),
    "lags-by-rule newey-west-factor": (fit_series, "se:x", lambda fit: cov_hac(fit)[1, 1] ** 0.5),
    "newey-west-plain": (
        lambda: fit_series(cov_type="HAC", cov_kwds={"maxlags": 2}),
        "se:x",
        lambda fit: fit.bse["x"],
    ),
    "HC0 normal": (fit_series, "pvalue:x", lambda fit: fit.model.fit(cov_type="HC0").pvalues["x"]),
    "chi2": (
        lambda: fit_series(cov_type="HC0"),
        "f_pvalue",
        lambda fit: fit.wald_test("x = 0", scalar=True).pvalue,
    ),
    "cluster-usual own-cluster-counts": (
        lambda: fit_clustered("firm", "year"),
        "se:x",
        lambda fit: fit.bse["x"],
    ),
    "precision-weights": (fit_weighted, "se:x", lambda fit: fit.bse["x"]),
    "scale-not-counted": (fit_series, "aic", lambda fit: fit.aic),
    "type-1 factors-first": (fit_anova, "anova1_ss:a", lambda fit: sm.stats.anova_lm(fit).sum_sq["a"]),
    "first-level": (fit_anova, "coef:Intercept", lambda fit: fit.params["Intercept"]),
    "shortest-coefficients": (
        lambda: fit_ols("faults/qr-collinear", "y ~ x + z + s"),
        "coef:x",
        lambda fit: fit.params["x"],
    ),
    "REML joint-hessian mixed-normal": (fit_mixed, "pvalue:x", lambda fit: fit.pvalues["x"]),
    "variance-ratio": (fit_mixed, "G", lambda fit: fit.params.iloc[-1]),
    "conditional": (fit_mixed, "fitted:2", lambda fit: fit.fittedvalues[1]),
    "marginal": (fit_mixed, "fitted:2", lambda fit: fit.predict()[1]),
}


@pytest.mark.parametrize("choices", STATSMODELS_CLAIMS)
def test_each_choice_of_statsmodels_is_traced_from_a_results_object(choices):
    make_fit, what, read = STATSMODELS_CLAIMS[choices]
    value = float(read(make_fit()))

    match = trace_claim({what: f"{value:.5e}"}, make_fit())

    assert has_choices(match, choices.split())
    assert run_code(match.explanations[0].call, results=make_fit()) == pytest.approx(value, rel=1e-4, abs=0)


def test_every_run_that_is_cited_is_traced_here():
    runs = {
        "R's": {choice for record in R_CLAIMS for choice in record["choices"]},
        "Stata's": {row[-1] for row in STATA_CLAIMS},
        "statsmodels'": {choice for choices in STATSMODELS_CLAIMS for choice in choices.split()},
    }
    cited = [
        (user.program, id) for id, c in CHOICES.items() for user in c.citations if user.evidence == "run"
    ]

    assert [(program, id) for program, id in cited if id not in runs[program.split()[0]]] == []


def test_the_jackknife_is_that_of_refitting_without_each_cluster():
    d = load_fixture("claims/two-way")
    slopes = [np.polyfit(rest.x, rest.y, 1)[0] for rest in (d[d.firm != firm] for firm in set(d.firm))]

    match = trace_claim({"se:x": np.sqrt((len(slopes) - 1) * np.var(slopes))}, d, "y ~ x", cluster="firm")

    assert list_reason_ids(match) == [{"jackknife"}]


@pytest.mark.parametrize(
    ("results", "claim", "choice"),
    [
        (lambda: fit_ols("claims/type3", "y ~ a*b"), "anova3_ss:a=24.904", "sum-to-zero"),
        (fit_anova, "anova1_ss:a=6.96064", "order-as-written"),
        (fit_weighted, "se:x=0.0347868", "frequency-weights"),
        (lambda: fit_clustered("firm", "year"), "pvalue:x=1.4125e-25", "t-residual-df"),
    ],
)
def test_results_object_is_traced_without_being_modified(results, claim, choice):
    fit = results()
    before = sorted(vars(fit.model)), sorted(fit._cache)

    (explanation,) = (
        explanation
        for explanation in trace_claim(claim, fit).explanations
        if explanation.reasons[0].id == choice
    )

    assert (sorted(vars(fit.model)), sorted(fit._cache)) == before
    assert run_code(explanation.call, results=fit) == pytest.approx(
        float(claim.split("=")[1]), rel=1e-4, abs=0
    )


def test_call_drops_missing_rows_and_quotes_column_names():
    quoted_name = "firm's \"id\") or print('ran'"
    d = load_fixture("claims/firm-effects").rename(columns={"firm": quoted_name, "x": "class"})
    d = pd.concat([d, d[:1].assign(y=np.nan)], ignore_index=True)

    match = trace_claim("se:class=0.173692", d, f"y ~ class + C(`{quoted_name}`)", cluster=quoted_name)

    assert run_code(match.explanations[0].call, data=d) == pytest.approx(0.173692, abs=5e-7)


def test_mutant_and_subject_values_are_identified():
    d = load_fixture("faults/zero-weights")
    slope = np.polyfit(d.x, d.y, 1, w=d.w)[0]  # which takes the square roots of our weights

    assert list_reason_ids(trace_claim({"coef:x": slope}, d, "y ~ x", weights="w")) == [{"weights-squared"}]
    match = trace_claim({"se:x": fit_weighted("faults/zero-weights", "w").bse["x"]}, d, "y ~ x", weights="w")
    assert list_reason_ids(match) == [{"zero-weights-counted"}, {"subject"}]


def test_claim_with_too_few_digits_is_ambiguous():
    result = check(
        load_fixture("claims/newey-west"), "y ~ x", maxlags=4, match=["se:x=0.08", "nobs=60", "aic=-1"]
    )
    ambiguous, count, _ = result.matches

    assert ambiguous.too_few_digits
    assert len(ambiguous.explanations) > 1
    assert not count.too_few_digits
    assert "se:x=0.08: too few digits" in repr(result)
    assert "aic=-1: no convention or listed mistake gives this number" in repr(result)
    assert "too few digits" in result._repr_html_()


def test_claim_among_many_close_values_is_ambiguous():
    claims = ["se:x=0.0837", "se:x=0.083714"]

    short, long = check(load_fixture("claims/newey-west"), "y ~ x", maxlags=4, match=claims).matches

    assert list_reason_ids(short) == list_reason_ids(long) == [{"newey-west-factor"}]
    assert (short.too_few_digits, long.too_few_digits) == (True, False)


def test_the_manuals_example_is_what_the_command_prints(lmparity, monkeypatch, tmp_path):
    monkeypatch.chdir(FIXTURES.parent)
    command, shown = re.findall(
        r"(?:^    .*\n)+", (FIXTURES.parent / "docs/match.md").read_text(), re.MULTILINE
    )[:2]

    result = lmparity(*shlex.split(command)[1:], "--html", tmp_path / "page.html")

    assert dedent(shown) in result.out
    assert "we can reproduce this number" in (tmp_path / "page.html").read_text()


def test_a_limit_need_not_be_named():
    lower, upper = fit_series().conf_int().loc["x"]

    found = check(fit_series(), match=[f"ci:x={lower}", f"ci:x={upper}"]).matches

    assert [(match.entry, match.explanations[0].kind) for match in found] == [
        ("x, lower", "as asked"),
        ("x, upper", "as asked"),
    ]


def test_report_cites_the_programs_that_use_a_convention(lmparity):
    result = lmparity(
        "check", FIXTURES / "claims/counts.csv", "y ~ x", "--weights=n", "--match=se:x=0.0347868"
    )

    assert result.status == 0
    assert "Stata's fweight (from the manual)" in result.out
    assert "fit.bse['x']" in result.out


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("0.17", "takes WHAT=NUMBER"),
        ("se:x=abc", "needs a number"),
        ("se:x=nan", "needs a number"),
        ("se:x=1e999", "needs a number"),
        ("se:x=0,17", "needs a number"),
        ("pval:x=0.1", "did you mean 'pvalue'"),
        ("se=0.1", "has several entries"),
        ("se:z\x1b=0.1", r"no entry 'z\\x1b'"),
        ("ci:x, middle=0.1", "ci:x, lower=NUMBER"),
        ("aic:x=1", "aic is one number"),
        ("wald=1", "does not apply"),
    ],
)
def test_invalid_claim_is_rejected_with_its_cause(claim, cause):
    with pytest.raises(InputError, match=cause):
        trace_claim(claim, load_fixture("claims/aic"), "y ~ x")


@pytest.mark.parametrize("name", ["bs(x1, df=4)[1]", "bs(x1,df=4)[1]", "bs(x1, df = 4)2"])
def test_a_splines_column_is_found_by_statsmodels_number_and_by_rs(name):
    data = pd.read_csv(FIXTURES / "regression_n30.csv")
    fit = smf.ols("y ~ bs(x1, df=4)", data).fit()
    claim = f"coef:{name}={fit.params['bs(x1, df=4)[1]']:.6f}"

    for result in (check(data, "y ~ bs(x1, df=4)", match=claim), check(fit, match=claim)):
        assert result.matches[0].explanations[0].kind == "as asked"


@pytest.mark.parametrize("name", ["leverage:3", "cooks_d:3", "durbin_watson", "mean_se:3"])
def test_any_quantity_of_the_adapter_gets_a_call(name):
    data, formula = load_fixture("regression_n30"), "y ~ x1 + x2"
    value = trace_claim({name: "1"}, data, formula).value

    call = trace_claim({name: f"{value:.9e}"}, data, formula).explanations[0].call

    assert run_code(call, data=data) == pytest.approx(value, rel=1e-8)


def test_mixed_model_call_quotes_column_names():
    group, slope = 'it\'s "id"', "class"
    data = load_fixture("mixed/sleepstudy").rename(columns={"Subject": group, "Days": slope})

    match = trace_claim(
        f"se:{slope}=1.546", data, f"Reaction ~ {slope} + ({slope} | `{group}`)"
    )  # as in lme4

    assert run_code(match.explanations[0].call, data=data) == pytest.approx(1.546, abs=5e-4)


def test_exception_from_statsmodels_is_reported(monkeypatch):
    def raise_error(*args, **options):
        raise RuntimeError("formulas are unavailable")

    monkeypatch.setattr(smf, "ols", raise_error)

    result = check(load_fixture("claims/aic"), "y ~ x", match="aic=48.0346")

    assert result.matches[0].explanations[0].call is None
    assert "raised RuntimeError: formulas are unavailable" in " ".join(repr(result).split())


@pytest.mark.parametrize("name", ["aic_with_scale", "bic_with_scale"])
def test_criterion_with_scale_is_traced_to_the_form_without_it(name):
    results = smf.ols("y ~ x", load_fixture("claims/newey-west")).fit()
    value = getattr(results, name.removesuffix("_with_scale"))

    (match,) = check(results, match=[f"{name}={value:.6f}"]).matches

    assert list_reason_ids(match) == [{"scale-not-counted"}]
