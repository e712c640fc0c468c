"""The table of conventions: the choices that theory leaves open, and that programs make differently.

`check --match` searches it. The manual's page and the book's chapter are printed from it.
"""

from parity_tests.audit.conventions import covariance, design, mixed, statistics
from parity_tests.audit.conventions.convention import Choice, Convention

# One choice may be made at each stage, and it builds on those of the stages before.
STAGES: list[list[Convention]] = [
    [design.WEIGHTS],
    [mixed.LIKELIHOOD],
    [mixed.CORRELATED_EFFECTS],
    [design.ANOVA_TYPE],
    [design.TERM_ORDER],
    [design.CODING, design.DEPENDENT_COLUMNS],
    [covariance.TWO_WAY_CLUSTERING],
    [covariance.ROBUST_TYPE, covariance.CLUSTER_FACTOR, covariance.NEWEY_WEST_LAGS],
    [covariance.NEWEY_WEST_FORM, covariance.INDEFINITE_COVARIANCE],
    [covariance.DEGREES_OF_FREEDOM, covariance.F_OR_CHI2],
    [mixed.STANDARD_ERRORS, mixed.P_VALUES, mixed.VARIANCES, mixed.PREDICTIONS],
    [statistics.CRITERIA, statistics.DEVIANCE, statistics.R_SQUARED],
]
CONVENTIONS: list[Convention] = [convention for stage in STAGES for convention in stage]
CHOICES: dict[str, Choice] = {
    choice.id: choice for convention in CONVENTIONS for choice in convention.choices
}
