"""R's lm, sandwich and lme4, run live. quantities.R has the calls."""

import sys
from collections.abc import Iterator
from functools import partial

from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.quantities import CATALOGUE, select_quantities
from parity_tests.harness.subjects.base import Subject
from parity_tests.harness.subjects.r import request
from parity_tests.harness.subjects.r.session import Fit, Session, format_install_call

FEATURES = frozenset(
    {"weights", "zero_weights", "HC0", "HC1", "HC2", "HC3", "cluster", "two_way", "HAC", "fixed_scale"}
    | {"CR2", "jackknife", "corrections", "uniform_kernel", "automatic_lags"}
    | {"normal", "alpha", "rank_deficient", "implicit_constant"}
    | {"mixed", "ml", "slopes", "nested", "crossed"}
)
# The features and quantities that depend on each optional package.
OPTIONAL_PACKAGES = {
    "clubSandwich": ("CR2", "jackknife"),
    "e1071": ("lm.skew", "lm.kurtosis"),
    "fBasics": ("lm.jarque_bera", "lm.jarque_bera_pvalue", "lm.omnibus", "lm.omnibus_pvalue"),
}
# No model function of R's reports these. Our formulas in R verify the reference, but do not test R.
# Nor does the matrix X, since it is R's input.
RECORDED_ONLY_IDS = (
    "lm.xtx,lm.xty,lm.xtx_det,lm.x_cov,lm.trial_sse,lm.density,lm.likelihood,lm.loglik_at_*,lm.score*,"
    "lm.posterior_mean,lm.coef_textbook,lm.estimator,lm.hat,lm.resid_cov,lmm.G_se,lm.design"
)
# Away from the optimum, where lmer often stops, these depend on which parameters a program differentiates in.
OPTIMUM_ONLY_IDS = "lmm.satterthwaite_*"
MIN_OMNIBUS_ROWS = 20  # fBasics rejects fewer

SESSION = Session()


def build_subject() -> Subject:
    """Return the subject, with the features and quantities that the installed packages support."""
    ids = list(SESSION.describe()["calls"])
    versions = SESSION.process.versions
    missing = [package for package in OPTIONAL_PACKAGES if package not in versions]
    unavailable = [name for package in missing for name in OPTIONAL_PACKAGES[package]]
    if missing:
        print(
            f"Left out: {', '.join(unavailable)}. To have them, run {format_install_call(missing)} in R.",
            file=sys.stderr,
        )
    supported_ids = [
        id
        for id in ids
        if id
        not in (*unavailable, *select_quantities(RECORDED_ONLY_IDS), *select_quantities(OPTIMUM_ONLY_IDS))
    ]
    return Subject(
        partial(read_values, supported_ids),
        "r",
        FEATURES.difference(unavailable),
        library="r",
        versions=tuple(versions.items()),
    )


def read_values(ids: list[str], case: Case) -> SubjectValues:
    fit = Fit(SESSION, request.encode_options(case) | request.encode_model(case))
    unsupported_ids = set(list_unsupported_ids(case))
    return {id: partial(fit.value, id) for id in ids if id not in unsupported_ids}


def list_unsupported_ids(case: Case) -> Iterator[str]:
    yield from select_quantities("lm.*" if case.random else "lmm.*")
    if (len(case.y) if case.weights is None else (case.weights > 0).sum()) < MIN_OMNIBUS_ROWS:
        yield from select_quantities("lm.omnibus*")
    if not request.has_intercept(case):  # R treats any other constant column as a variable
        yield "lm.vif"
        if not all(term.variables for term in case.terms):
            yield from (id for id, quantity in CATALOGUE.items() if quantity.axes == "T")
    if any(a.variables and a.variables < b.variables for a in case.terms for b in case.terms):
        # Anova() finds interactions in the formula, and ours has none.
        yield from select_quantities("lm.anova2_robust_*")
