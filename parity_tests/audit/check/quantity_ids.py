"""The quantities that have a particular role in statsmodels' summary, by id."""

from typing import NamedTuple

from parity_tests.core.model import Case, Tag
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.quantities.comparators import PROBABILITY


class TableIds(NamedTuple):
    """The columns of the coefficient table that summary() prints."""

    coef: str
    se: str
    statistic: str
    pvalue: str
    ci: str

    @property
    def inference(self) -> tuple[str, ...]:
        """The columns that depend on the covariance."""
        return self.se, self.statistic, self.pvalue, self.ci


LINEAR_TABLE = TableIds("lm.coef", "lm.se", "lm.t", "lm.pvalue", "lm.ci")
MIXED_TABLE = TableIds("lmm.coef", "lmm.se_joint", "lmm.z", "lmm.pvalue", "lmm.ci")
# The reference table of a mixed model, which follows R's lmerTest and not MixedLM.
LMERTEST_TABLE = TableIds("lmm.coef", "lmm.se", "lmm.t", "lmm.satterthwaite_pvalue", "lmm.satterthwaite_ci")

F_STATISTIC, F_PVALUE = F_TEST = ("lm.f", "lm.f_pvalue")
R_SQUARED = ("lm.r2", "lm.r2_adj")
LOG_LIKELIHOODS = ("lm.loglik", "lmm.loglik")
# Densities share the comparator of p-values, but they depend on the data alone.
PVALUES = frozenset(
    id
    for id, quantity in CATALOGUE.items()
    if quantity.comparator is PROBABILITY and Tag.DATA_ONLY not in quantity.tags
)
VARIANCES = ("lmm.variances", "lmm.sigma2")
VARIANCE_SE = "lmm.G_se"
DIAGNOSTICS = (
    *("lm.omnibus", "lm.omnibus_pvalue", "lm.skew", "lm.kurtosis", "lm.durbin_watson", "lm.jarque_bera"),
    *("lm.jarque_bera_pvalue", "lm.condition_number", "lm.smallest_eigenvalue"),
)


def get_summary_table(case: Case) -> TableIds:
    return MIXED_TABLE if case.random else LINEAR_TABLE


def get_reference_table(case: Case) -> TableIds:
    return LMERTEST_TABLE if case.random else LINEAR_TABLE
