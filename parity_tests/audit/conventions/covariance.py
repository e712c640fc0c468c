"""Conventions of the linear model's standard errors and tests."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from parity_tests.audit.conventions import formulas
from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.audit.conventions.convention import (
    Choice,
    Convention,
    Variant,
    VariantGenerator,
    cite_manual,
    cite_r_run,
    cite_stata_run,
    cite_statsmodels_run,
    keep_analysis,
    restrict_to_quantities,
)
from parity_tests.core.model import Array, Tag
from parity_tests.harness.comparison.overrides import compute_original
from parity_tests.harness.quantities import find_tagged_ids
from reference_impl import LinearFit, covariances, series

L = LinearFit

COVARIANCE_IDS = find_tagged_ids(Tag.COVARIANCE)
DISTRIBUTION_IDS = find_tagged_ids(Tag.DISTRIBUTION)
FIXEST_URL = "https://rdrr.io/cran/fixest/man/ssc.html"
REGHDFE_URL = "https://github.com/sergiocorreia/reghdfe"
MAX_LAGS = 12  # to try, unless maxlags is larger


def with_cov_type(analysis: Analysis, cov_type: str, correction: str | None = None) -> Analysis:
    return analysis.with_options(cov_type=cov_type, correction=correction, kernel="bartlett")


# Unequal variances.


def choose_cov_type(cov_type: str) -> VariantGenerator:
    return lambda analysis: [Variant(with_cov_type(analysis, cov_type))]


def use_hc4(analysis: Analysis) -> Iterator[Variant]:
    modified = with_cov_type(analysis, "HC3").with_overrides(
        {L.basis_cov: lambda f: formulas.hc4(f.Q.T, f.e, f.h, f.n, f.p)}
    )
    yield Variant(modified.without_call())


ROBUST_TYPE = Convention(
    "Which covariance is called robust",
    "The types HC0 to HC4 all allow each row its own error variance. They differ in how far they raise the "
    "squared residuals, which matters in small samples. lmparity takes the type that `--cov-type` names.",
    COVARIANCE_IDS,
    (
        Choice(
            "classical",
            "The covariance is the classical one, for equal and independent errors.",
            choose_cov_type("nonrobust"),
            (cite_r_run("`summary(lm())`"), cite_statsmodels_run("`fit()`")),
        ),
        Choice(
            "HC0",
            "The covariance is HC0, White's estimator with no correction.",
            choose_cov_type("HC0"),
            (cite_r_run("`sandwich`"), cite_stata_run("`ivreg2, robust`")),
        ),
        Choice(
            "HC1",
            "The covariance is HC1, which is HC0 times n/(n − p).",
            choose_cov_type("HC1"),
            (cite_stata_run("`regress, vce(robust)`"), cite_statsmodels_run("`get_robustcov_results()`")),
        ),
        Choice(
            "HC2",
            "The covariance is HC2, which divides each squared residual by 1 less its leverage.",
            choose_cov_type("HC2"),
            (cite_r_run('`vcovHC(type = "HC2")`'),),
        ),
        Choice(
            "HC3",
            "The covariance is HC3, which divides each residual by 1 less its leverage.",
            choose_cov_type("HC3"),
            (cite_r_run("`vcovHC`, by default"),),
        ),
        Choice(
            "HC4",
            "The covariance is HC4, which guards further against rows of high leverage.",
            use_hc4,
            (cite_r_run('`vcovHC(type = "HC4")`'),),
        ),
    ),
)


# Clusters.


def is_clustered(analysis: Analysis) -> bool:
    return analysis.fit.covariance.option == "clusters"


def is_two_way(analysis: Analysis) -> bool:
    return is_clustered(analysis) and len(analysis.fit.cluster_codes) > 1


def use_one_cluster_dimension(analysis: Analysis) -> Iterator[Variant]:
    if analysis.case.clusters is not None and is_two_way(analysis):
        names = (
            analysis.source.cluster
            if analysis.source and analysis.source.cluster
            else ("the first", "the second")
        )
        for j, name in enumerate(names):
            yield Variant(
                analysis.with_options(clusters=analysis.case.clusters[:, j]).with_call_options(
                    cluster_column=j
                ),
                f"It is {name}.",
            )


def use_smallest_cluster_count(analysis: Analysis) -> Iterator[Variant]:
    if is_two_way(analysis):
        G = min(analysis.fit.cluster_counts)
        yield Variant(
            analysis.with_overrides({L.cluster_counts: lambda f: [G] * 3}).without_call(), f"Here G is {G}."
        )


def choose_cluster_type(cov_type: str, correction: str | None = None) -> VariantGenerator:
    def generate_variants(analysis: Analysis) -> Iterator[Variant]:
        dimension_count = 2 if is_two_way(analysis) else 1
        if is_clustered(analysis) and covariances.TYPES[cov_type].max_cluster_dimensions >= dimension_count:
            yield Variant(with_cov_type(analysis, cov_type, correction))

    return generate_variants


def scale_cluster_covariance(
    analysis: Analysis, correction: str | None, numerator: float, denominator: float
) -> Analysis:
    """Multiply the clustered covariance by `numerator / denominator`."""
    modified = with_cov_type(analysis, "cluster", correction).with_overrides(
        {L.basis_cov: lambda f: compute_original(f, L.basis_cov) * numerator / denominator}
    )
    return modified.with_call_options(covariance_factor=(numerator, denominator))


def use_cluster_count_factor(analysis: Analysis) -> Iterator[Variant]:
    if is_clustered(analysis):
        yield Variant(scale_cluster_covariance(analysis, None, analysis.fit.df_resid, analysis.fit.n - 1))


def use_row_count_factor(analysis: Analysis) -> Iterator[Variant]:
    if is_clustered(analysis):
        yield Variant(scale_cluster_covariance(analysis, "none", analysis.fit.n, analysis.fit.df_resid))


def count_nested_dummies(analysis: Analysis) -> int:
    """Count the retained columns that are the dummies of a factor that has each level within one cluster."""
    X, dimensions = analysis.case.X, analysis.fit.cluster_codes[:2]

    def is_nested(j: int) -> bool:
        ones = X[:, j] == 1
        return bool((ones | (X[:, j] == 0)).all()) and any(len(set(codes[ones])) == 1 for codes in dimensions)

    terms = [term.columns for term in analysis.case.terms if all(map(is_nested, term.columns))]
    factor_terms = [
        columns for columns in terms if len(columns) > 1
    ]  # without a formula, each column is a term
    return sum(j in analysis.fit.columns.kept for columns in factor_terms or terms for j in columns)


def exclude_nested_dummies(analysis: Analysis) -> Iterator[Variant]:
    if is_clustered(analysis) and (dummy_count := count_nested_dummies(analysis)):
        n, p = analysis.fit.n, analysis.fit.p
        k = p - dummy_count + (analysis.fit.constant_column is None and analysis.fit.spans_constant)
        yield Variant(
            scale_cluster_covariance(analysis, None, n - p, n - k),
            f"Here it counts {k} of the {p} coefficients.",
        )


def count_within_slopes(analysis: Analysis) -> Iterator[int]:
    """Yield the coefficients left once the clusters' dummies are absorbed, and once every factor's are."""
    if not is_clustered(analysis) or not (dummy_count := count_nested_dummies(analysis)):
        return
    fit = analysis.fit
    slope_count = fit.p - (fit.constant_column is not None)
    factors = [term.columns for term in analysis.case.terms if len(term.columns) > 1]
    factor_column_count = sum(j in fit.columns.kept for columns in factors for j in columns)
    yield slope_count - dummy_count
    if factor_column_count > dummy_count:
        yield slope_count - factor_column_count


def use_within_row_count_factor(analysis: Analysis) -> Iterator[Variant]:
    n = analysis.fit.n
    for k in count_within_slopes(analysis):
        yield Variant(scale_cluster_covariance(analysis, "none", n, n - k), f"Here k is {k}.")


def use_within_usual_factor(analysis: Analysis) -> Iterator[Variant]:
    n, p = analysis.fit.n, analysis.fit.p
    for k in count_within_slopes(analysis):
        yield Variant(scale_cluster_covariance(analysis, None, n - p, n - k), f"Here p is {k}.")


def clip_negative_eigenvalues(analysis: Analysis) -> Iterator[Variant]:
    """The eigenvalues are those of the coefficients' covariance, so the result depends on their units."""
    if is_two_way(analysis):
        fit = analysis.fit
        values, vectors = np.linalg.eigh(fit.cov[np.ix_(fit.columns.kept, fit.columns.kept)])
        if values[0] < 0:
            root = fit.R @ vectors * np.sqrt(np.maximum(values, 0))
            yield Variant(analysis.with_overrides({L.basis_cov: lambda f: root @ root.T}).without_call())


INDEFINITE_COVARIANCE = Convention(
    "Negative variances under two-way clustering",
    "The two-way covariance is a difference, so it can give a variance below zero. lmparity and statsmodels "
    "leave it so, and then have no standard error. Some programs repair the matrix.",
    COVARIANCE_IDS,
    (
        Choice(
            "clipped-eigenvalues",
            "The negative eigenvalues of the covariance are set to 0.",
            clip_negative_eigenvalues,
            (cite_r_run("`vcovCL(fix = TRUE)`"),),
        ),
    ),
)

TWO_WAY_CLUSTERING = Convention(
    "Two-way clustering",
    "The two-way covariance adds the two one-way covariances, and subtracts that of their intersection. "
    "Each of the three parts has a factor G/(G − 1), where G is a number of clusters. lmparity and "
    "statsmodels give each part its own G.",
    COVARIANCE_IDS,
    (
        Choice(
            "own-cluster-counts",
            "Each part of the two-way covariance has its own number of clusters in its factor.",
            lambda analysis: keep_analysis(analysis) if is_two_way(analysis) else [],
            (cite_r_run("`vcovCL`"), cite_statsmodels_run('`fit(cov_type="cluster")`')),
        ),
        Choice(
            "fewest-clusters",
            "Every part of the two-way covariance has the smaller number of clusters in its factor.",
            use_smallest_cluster_count,
            (cite_manual("R's fixest", FIXEST_URL), cite_stata_run("`ivreg2, cluster(a b) small`")),
        ),
        Choice(
            "one-of-two-ways", "Only one of the two cluster variables was used.", use_one_cluster_dimension
        ),
    ),
)

CLUSTER_FACTOR = Convention(
    "Small-sample factors with clusters",
    "With few clusters the plain clustered covariance is too small, and programs raise it in different ways. "
    "There are G clusters, n rows and p coefficients. `--cluster COL` uses the first factor below.",
    COVARIANCE_IDS,
    (
        Choice(
            "cluster-usual",
            "The clustered covariance has the factor G/(G − 1) × (n − 1)/(n − p).",
            choose_cluster_type("cluster"),
            (
                cite_stata_run("`regress, vce(cluster)`"),
                cite_r_run("`vcovCL`"),
                cite_statsmodels_run('`fit(cov_type="cluster")`'),
            ),
        ),
        Choice(
            "cluster-nested-dummies",
            "In the factor (n − 1)/(n − p), p leaves out the dummies that are nested in the clusters.",
            exclude_nested_dummies,
            (
                cite_manual("R's fixest", FIXEST_URL),
                cite_manual("Stata's `reghdfe`, whose manual says the same of `xtreg, fe`", REGHDFE_URL),
            ),
        ),
        Choice(
            "cluster-plain",
            "The clustered covariance has no small-sample factor, and is called CR0.",
            choose_cluster_type("cluster", "none"),
            (cite_r_run("`plm::vcovHC`"), cite_stata_run("`ivreg2, cluster()`")),
        ),
        Choice(
            "cluster-g",
            "The clustered covariance has only the factor G/(G − 1), and is called CR1.",
            use_cluster_count_factor,
            (cite_r_run('`vcovCL(type = "HC0")`'),),
        ),
        Choice(
            "cluster-n",
            "The clustered covariance has only the factor n/(n − p).",
            use_row_count_factor,
            (cite_r_run('`plm::vcovHC(type = "HC1")`, on a pooled model'),),
        ),
        Choice(
            "cluster-n-within",
            "The clustered covariance has only the factor n/(n − k), where k leaves out the fixed effects.",
            use_within_row_count_factor,
            (cite_r_run('`plm::vcovHC(type = "HC1")`, on a within model'),),
        ),
        Choice(
            "cluster-usual-within",
            "In the factor (n − 1)/(n − p), p leaves out the fixed effects and the constant.",
            use_within_usual_factor,
            (cite_r_run('`plm::vcovHC(type = "sss")`, on a within model'),),
        ),
        Choice(
            "CR2",
            "The covariance is Bell and McCaffrey's CR2, which allows for each cluster's leverage.",
            choose_cluster_type("CR2"),
            (cite_r_run('`clubSandwich::vcovCR(type = "CR2")`'),),
        ),
        Choice(
            "CR3",
            "The covariance is CR3, which sums how far the estimate moves as each cluster is left out.",
            choose_cluster_type("cluster-crv3", "none"),
            (cite_r_run('`clubSandwich::vcovCR(type = "CR3")`'),),
        ),
        Choice(
            "CR3-scaled",
            "The covariance is CR3 times (G − 1)/G.",
            choose_cluster_type("cluster-crv3"),
            (cite_r_run('`vcovCL(type = "HC3", cadjust = FALSE)`'),),
        ),
        Choice(
            "jackknife",
            "The covariance is the jackknife, from the spread of the fits that each leave out a cluster.",
            choose_cluster_type("cluster-jk"),
        ),
    ),
)


# Errors that are correlated in time.


def has_lags(analysis: Analysis) -> bool:
    return analysis.fit.covariance.serial


def with_lags(analysis: Analysis, lags: int) -> Variant:
    modified = analysis if has_lags(analysis) else with_cov_type(analysis, "HAC")
    return Variant(modified.with_options(maxlags=lags), f"The number of lags is {lags}.")


def is_one_series(analysis: Analysis) -> bool:
    """Whether the rows may be in time order. Rows with frequency weights are not."""
    return not analysis.fit.covariance.grouped and L.n not in analysis.overrides


def use_automatic_lags(analysis: Analysis) -> Iterator[Variant]:
    if is_one_series(analysis):
        yield with_lags(analysis, series.automatic_lags(analysis.fit.n))


def use_bandwidth(analysis: Analysis) -> Iterator[Variant]:
    if has_lags(analysis) and analysis.fit.lags:
        yield with_lags(analysis, analysis.fit.lags - 1)


def try_other_lags(analysis: Analysis) -> Iterator[Variant]:
    if has_lags(analysis):
        covered_lags = [analysis.fit.lags, analysis.fit.lags - 1]
        if is_one_series(analysis):
            covered_lags.append(series.automatic_lags(analysis.fit.n))
        lag_counts = {*range(1, MAX_LAGS + 1), analysis.fit.lags + 1}.difference(covered_lags)
        yield from (with_lags(analysis, lags) for lags in sorted(lag_counts) if lags < analysis.fit.n)


def use_prewhitening(analysis: Analysis) -> Iterator[Variant]:
    def compute_meat(f: LinearFit) -> Array:
        return f.correction_factor * formulas.prewhitened_newey_west(f.Q.T * f.e, f.lag_weights)

    if analysis.case.cov_type == "HAC":
        yield Variant(analysis.with_overrides({L.basis_cov: compute_meat}).without_call())


def select_lags_from_data(prewhiten: bool, analysis: Analysis) -> Iterator[Variant]:
    """R uses one series: the sum of the residuals' products with each column but the intercept."""
    if is_one_series(analysis):
        f = analysis.fit
        summed = np.array([j != f.constant_column or f.p == 1 for j in f.columns.kept])
        u = formulas.prewhiten(f.Q.T * f.e)[1] if prewhiten else f.Q.T * f.e
        modified, detail = with_lags(
            with_cov_type(analysis, "HAC"), formulas.select_lag_count(f.R @ summed @ u, f.n, prewhiten)
        )
        yield Variant(next(use_prewhitening(modified)).analysis if prewhiten else modified, detail)


def choose_hac_options(**options: str) -> VariantGenerator:
    return lambda analysis: [Variant(analysis.with_options(**options))] if has_lags(analysis) else []


NEWEY_WEST_LAGS = Convention(
    "Newey-West's lags",
    "The Newey-West covariance allows errors to be correlated up to some number of rows apart, which is the "
    "number of lags. lmparity takes it from `--maxlags`. Some programs choose it themselves.",
    COVARIANCE_IDS,
    (
        Choice(
            "lags-by-rule",
            "The covariance is Newey-West's, with lags by the rule of thumb 4(n/100)^(2/9).",
            use_automatic_lags,
            (cite_statsmodels_run("`cov_hac`"),),
        ),
        Choice(
            "newey-west-of-r",
            "The covariance is Newey-West's, prewhitened, with lags chosen from the data.",
            partial(select_lags_from_data, True),
            (cite_r_run("`NeweyWest`, by default"),),
        ),
        Choice(
            "lags-from-data",
            "The covariance is Newey-West's, with lags chosen from the data.",
            partial(select_lags_from_data, False),
            (cite_r_run("`NeweyWest(prewhite = FALSE)`"),),
        ),
        Choice(
            "bandwidth",
            "The number given was taken as the bandwidth, which is one more than the lags.",
            use_bandwidth,
            (cite_stata_run("`ivreg2, bw()`"),),
        ),
        Choice("other-lags", "Newey-West's covariance was given another number of lags.", try_other_lags),
    ),
)

NEWEY_WEST_FORM = Convention(
    "Newey-West's factor and prewhitening",
    "To prewhiten is to take out the correlation between neighbouring rows first, and to put it back "
    "afterwards. lmparity does not prewhiten, and uses no small-sample factor.",
    COVARIANCE_IDS,
    (
        Choice(
            "newey-west-plain",
            "Newey-West's covariance has no small-sample factor.",
            choose_hac_options(correction="none"),
            (
                cite_statsmodels_run('`fit(cov_type="HAC")`'),
                cite_r_run("`NeweyWest(lag = L, prewhite = FALSE)`"),
            ),
        ),
        Choice(
            "newey-west-factor",
            "Newey-West's covariance has the small-sample factor n/(n − p).",
            choose_hac_options(correction="hac"),
            (
                cite_stata_run("`newey`"),
                cite_r_run("`NeweyWest(adjust = TRUE)`"),
                cite_statsmodels_run("`cov_hac`"),
            ),
        ),
        Choice(
            "prewhitened",
            "Newey-West's covariance is prewhitened.",
            use_prewhitening,
            (cite_r_run("`NeweyWest(lag = L)`"),),
        ),
        Choice(
            "uniform-kernel",
            "Every lag counts in full, where Newey and West's weights fall with distance.",
            choose_hac_options(kernel="uniform"),
        ),
    ),
)


# The reference distribution of the tests.


def with_test_options(analysis: Analysis, **options: bool) -> Analysis:
    """Replace options of the tests, and reuse the covariance."""
    meat = analysis.fit.basis_cov
    return analysis.with_options(**options).with_overrides({L.basis_cov: lambda f: meat})


def with_df(analysis: Analysis, df: float) -> Analysis:
    """Use `df` degrees of freedom for every coefficient, even where each would have its own."""
    return analysis.with_overrides({L.df: lambda f: f.columns.expand(np.full(f.p, df))})


def use_residual_df(analysis: Analysis) -> Iterator[Variant]:
    modified = with_test_options(analysis, use_t=True, df_correction=not analysis.fit.covariance.grouped)
    yield Variant(with_df(modified, analysis.fit.df_resid), f"Here that is {analysis.fit.df_resid:g}.")


def use_cluster_df(analysis: Analysis) -> Iterator[Variant]:
    if analysis.fit.covariance.grouped:
        modified = with_test_options(analysis, use_t=True, df_correction=True)
        yield Variant(with_df(modified, modified.fit.df_f), f"Here that is {modified.fit.df_f:g}.")


def use_bell_mccaffrey_df(analysis: Analysis) -> Iterator[Variant]:
    if analysis.fit.covariance.has_row_df:
        yield Variant(with_test_options(analysis, use_t=True))


@restrict_to_quantities(DISTRIBUTION_IDS)
def use_normal_distribution(analysis: Analysis) -> Iterator[Variant]:
    yield Variant(with_test_options(analysis, use_t=False))


def use_chi2(analysis: Analysis) -> Iterator[Variant]:
    if analysis.quantity.getter is L.f:
        modified = analysis.with_overrides({L.f: lambda f: f.overall_wald})
        yield Variant(modified.with_call_options(quantity_call=lambda s: s.overall_wald.statistic))
    else:
        modified = analysis.with_overrides({L.df_f: lambda f: np.inf})
        yield Variant(modified.with_call_options(quantity_call=lambda s: s.overall_wald.pvalue))


DEGREES_OF_FREEDOM = Convention(
    "Degrees of freedom after a robust covariance",
    "Two programs can agree on a standard error and still print different p-values and intervals. lmparity "
    "uses the t distribution: on G − 1 degrees of freedom with G clusters, and otherwise on n − p.",
    DISTRIBUTION_IDS | {"lm.f_pvalue"},
    (
        Choice(
            "t-residual-df",
            "The test uses the t distribution on n − p degrees of freedom.",
            use_residual_df,
            (cite_r_run("`coeftest`"),),
        ),
        Choice(
            "t-cluster-df",
            "The test uses the t distribution on one degree of freedom less than the number of clusters.",
            use_cluster_df,
            (cite_stata_run("`regress, vce(cluster)`"), cite_manual("R's fixest", FIXEST_URL)),
        ),
        Choice(
            "t-bell-mccaffrey",
            "The test uses the t distribution on Bell and McCaffrey's degrees of freedom.",
            use_bell_mccaffrey_df,
            (cite_r_run("`clubSandwich::coef_test`"),),
        ),
        Choice(
            "normal",
            "The test uses the normal distribution in place of t.",
            use_normal_distribution,
            (cite_statsmodels_run("`fit`, given any robust `cov_type`"), cite_stata_run("`ivreg2`")),
        ),
    ),
)

F_OR_CHI2 = Convention(
    "F or χ² in a joint test",
    "The Wald statistic of a joint test can be referred to the χ² distribution, or divided by the number of "
    "restrictions and referred to the F distribution. lmparity's overall test is F.",
    {"lm.f", "lm.f_pvalue"},
    (
        Choice(
            "chi2",
            "The test is the Wald statistic under the χ² distribution, and not F.",
            use_chi2,
            (
                cite_r_run('`waldtest(test = "Chisq")`'),
                cite_statsmodels_run("`wald_test`, after a robust `fit`"),
            ),
        ),
    ),
)
