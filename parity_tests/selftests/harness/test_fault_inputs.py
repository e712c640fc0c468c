"""Inputs on which a package has gone wrong: the reference against R, and the verdict on the package's."""

from functools import cache
from importlib.metadata import version

import numpy as np
import pytest
from packaging.version import Version

from parity_tests.core.model import Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.quantities.comparators import OPTIMUM_TOLERANCE
from parity_tests.harness.run.single_case import compare_case
from parity_tests.store import FIXTURES

MICROSECONDS_PER_DAY = 8.64e10

# The case, the quantity, the entry, and its value from R 4.2.
R_VALUES = [
    ("anova-nested", "lm.anova1_df", 1, 2),
    ("anova-nested", "lm.anova1_ss", 1, 21.4533333333333),
    ("anova-wls", "lm.anova1_f", 0, 52.463034379493),
    ("booleans", "lm.tss_uncentred", (), 7),
    ("cluster-prediction-df", "lm.new_mean_ci", 0, [0.333552790220525, 3.26341690674917]),
    ("dummy-trap-undetected", "lm.fitted", 0, -0.0125269978400878),
    ("dummy-trap-undetected", "lm.df_resid", (), 998),
    ("fixed-scale-pearson", "lm.sigma2", (), 9),
    ("fixed-scale-pearson", "lm.resid_pearson", 10, 0.931274281274281),
    ("gls-prediction-interval", "lm.obs_ci", (10, 1), 16.2171803207862),
    ("influence-wls", "lm.cooks_d", 10, 0.00853633943675696),
    ("int32-response", "lm.r2", (), 0.933961522767028),
    ("large-regressor", "lm.coef", 1, 0.664335664335664 / MICROSECONDS_PER_DAY),
    ("panel-joined", "lm.se", 1, 0.213063842613083),
    ("panel-unstacked", "lm.se", 1, 0.213063842613083),
    ("panel-years", "lm.se", 1, 0.109111477005918),
    ("qr-collinear", "lm.sse", (), 11.1646927586954),
    ("qr-hc0-crash", "lm.se", 1, 0.131228614362595),
    ("recursion-start", "lm.harvey_collier", (), 1.47223224928235),  # by a refit for each row
    ("sklearn-cutoff", "lm.coef", 2, 0.949498020100343),
    ("symmetric-residuals", "lm.omnibus", (), 0.279597008219193),
    ("wald-terms-df", "lm.terms_df", 3, 1),
    ("weighted-sandwich", "lm.cov_sandwich", (1, 1), 0.107066449857908**2),
    ("zero-weights", "lm.se", 1, 0.0950662243745973),
    ("zero-weights", "lm.df_resid", (), 6),
    ("mixed-gradient-sign", "lmm.optimum", (), -103.44310353351831),
    ("mixed-lbfgs-zero", "lmm.coef", 0, 9.96026599118656),
    ("mixed-lbfgs-zero", "lmm.optimum", (), -33.555770743958),
    ("mixed-local-optimum", "lmm.optimum", (), -44.80117992844828),
    ("mixed-variance-se", "lmm.G_se", 0, 174.634923233487),
]
FIXED_IN = {"fixed-scale-pearson": "0.15", "wald-terms-df": "0.15", "qr-hc0-crash": "0.14"}
# Rounding decides whether statsmodels is wrong on these. If it is, this is the verdict, with its defects.
ROUNDING_DEPENDENT = {
    "dummy-trap-undetected": (Verdict.INCONCLUSIVE, ("rank-missed",)),
    "qr-collinear": (Verdict.INCONCLUSIVE, ("qr-collinear",)),
    "recursion-start": (Verdict.INCONCLUSIVE, ("recursion-start",)),
    "symmetric-residuals": (Verdict.KNOWN, ("omnibus-symmetry",)),
}
OF_OTHER_PACKAGES = ("sklearn-cutoff", "mixed-local-optimum")  # of scikit-learn and lmer
# The defect has no formula on these, and an error bound that would cover a very different value.
UNBOUNDED = {
    ("anova-nested", "lm.anova1_ss"),
    ("large-regressor", "lm.coef"),
    ("mixed-gradient-sign", "lmm.optimum"),
    ("mixed-lbfgs-zero", "lmm.coef"),
    ("mixed-lbfgs-zero", "lmm.optimum"),
}


@cache
def get_outcomes(name, subject="statsmodels", use_known_defects=True):
    outcomes = compare_case(
        fixtures.load_fixture(name), subjects.load_subject(subject), use_known_defects=use_known_defects
    )
    return {outcome.quantity: outcome for outcome in outcomes}


def matches_r(name, id, entry, expected):
    reference, quantity = make_reference(fixtures.load_fixture(name)), CATALOGUE[id]
    with suppress_warnings():
        value = reference.get_value(quantity).astype(float)
        if reference.case.random:  # R and the reference are each at their own optimum
            return abs(value[entry] - expected) <= OPTIMUM_TOLERANCE
        value[entry] = expected
        comparison = compare_to_rounding(quantity, reference, value)
    return comparison.is_verified and reference.get_comparable_mask(quantity)[entry].all()


def test_every_input_is_covered():
    stored = {path.stem for path in (FIXTURES / "faults").glob("*.csv")}

    assert stored == {name for name, *_ in R_VALUES} | {"hc3-leverage-one"}


@pytest.mark.parametrize(
    ("name", "id", "entry", "expected"), R_VALUES, ids=[f"{row[0]}-{row[1]}" for row in R_VALUES]
)
def test_reference_matches_r(name, id, entry, expected):
    assert matches_r(name, id, entry, expected)
    assert not matches_r(name, id, entry, np.multiply(expected, 1 + 1e-6))


@pytest.mark.parametrize(
    ("name", "id"),
    [row[:2] for row in R_VALUES if row[0] not in ROUNDING_DEPENDENT] + [("influence-wls", "lm.leverage")],
)
def test_statsmodels_has_the_expected_verdict(name, id):
    is_fixed = name in FIXED_IN and Version(version("statsmodels")) >= Version(FIXED_IN[name])
    verdicts = get_outcomes(name)[id].verdict, get_outcomes(name, use_known_defects=False)[id].verdict

    if is_fixed or name in OF_OTHER_PACKAGES:
        assert verdicts == (Verdict.AGREES, Verdict.AGREES)
    else:
        assert get_outcomes(name)[id].defects
        assert verdicts == (
            Verdict.INCONCLUSIVE if (name, id) in UNBOUNDED else Verdict.KNOWN,
            Verdict.DIFFERS,
        )


@pytest.mark.parametrize(
    ("name", "id", "entry", "expected"), [row for row in R_VALUES if row[0] in ROUNDING_DEPENDENT]
)
def test_rounding_dependent_value_agrees_only_if_it_matches_r(name, id, entry, expected):
    try:
        with suppress_warnings():
            actual = np.asarray(subjects.load_subject("statsmodels")(fixtures.load_fixture(name))[id]())
    except np.linalg.LinAlgError:  # the triangular factor is exactly singular, so the fit has one outcome
        assert get_outcomes(name)["lm.coef"].verdict is Verdict.KNOWN
        return
    outcome = get_outcomes(name)[id]

    if matches_r(name, id, entry, actual[entry]):
        assert outcome.verdict is Verdict.AGREES
    else:
        assert (outcome.verdict, outcome.defects) == ROUNDING_DEPENDENT[name]


def test_hc3_at_a_leverage_of_one_is_inconclusive():
    with suppress_warnings():
        assert np.isnan(make_reference(fixtures.load_fixture("hc3-leverage-one")).fit.se).all()
    assert get_outcomes("hc3-leverage-one")["lm.se"].verdict is Verdict.INCONCLUSIVE
    assert get_outcomes("hc3-leverage-one")["lm.coef"].verdict is Verdict.AGREES


def test_scikit_learn_differs_only_if_it_drops_the_small_column():
    """Newer releases of scikit-learn cut off small singular values, and older ones do not."""
    pytest.importorskip("sklearn", reason="scikit-learn is an optional extra")
    actual = subjects.load_subject("sklearn")(fixtures.load_fixture("sklearn-cutoff"))["lm.coef"][2]
    outcome = get_outcomes("sklearn-cutoff", "sklearn")["lm.coef"]

    if actual == pytest.approx(0.949498020100343, rel=1e-6):  # R's
        assert outcome.verdict is Verdict.AGREES
    else:
        assert (outcome.verdict, outcome.digits < 1) == (Verdict.DIFFERS, True)
