"""Conventions of the mixed model."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from parity_tests.audit.conventions import formulas
from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.audit.conventions.convention import (
    Choice,
    Convention,
    Variant,
    cite_manual,
    cite_r_run,
    cite_statsmodels_run,
    keep_analysis,
    restrict_to_quantities,
    substitute_quantity,
)
from parity_tests.core.model import Array
from parity_tests.harness.quantities import MIXED
from reference_impl import MixedFit, inference
from reference_impl.mixed.model import flatten, lower_triangles

M = MixedFit

STATA_MIXED_URL = "https://www.stata.com/help.cgi?mixed"
TEST_IDS = {"lmm.pvalue", "lmm.ci"}

# Quantities that have two forms, and the id of each form.
JOINT_PAIRS = [("lmm.se", "lmm.se_joint"), ("lmm.t", "lmm.z"), ("lmm.cov", "lmm.cov_joint")]
KNOWN_VARIANCE_IDS = {id: pair[0] for pair in JOINT_PAIRS for id in pair}
JOINT_IDS = {id: pair[1] for pair in JOINT_PAIRS for id in pair} | {id: id for id in TEST_IDS}
MARGINAL_PAIRS = [("lmm.fitted", "lmm.fitted_marginal"), ("lmm.resid", "lmm.resid_marginal")]
CONDITIONAL_IDS = {id: pair[0] for pair in MARGINAL_PAIRS for id in pair}
MARGINAL_IDS = {id: pair[1] for pair in MARGINAL_PAIRS for id in pair}


def choose_likelihood(reml: bool) -> Callable[[Analysis], list[Variant]]:
    return lambda analysis: [
        Variant(
            analysis if analysis.case.reml == reml else analysis.with_case(replace(analysis.case, reml=reml))
        )
    ]


LIKELIHOOD = Convention(
    "ML or REML",
    "Maximum likelihood (ML) gives smaller variances than restricted maximum likelihood (REML), which "
    "allows for estimating the fixed effects. Their likelihoods cannot be compared. lmparity uses REML "
    "unless it is given `--ml`.",
    MIXED.keys(),
    (
        Choice(
            "REML",
            "The model was fitted by REML.",
            choose_likelihood(reml=True),
            (cite_r_run("`lmer`"), cite_statsmodels_run("`MixedLM`")),
        ),
        Choice(
            "ML",
            "The model was fitted by maximum likelihood (ML), and not by REML.",
            choose_likelihood(reml=False),
            (cite_manual("Stata's `mixed`", STATA_MIXED_URL), cite_r_run("`lmer(REML = FALSE)`")),
        ),
    ),
)


def use_uncorrelated_effects(analysis: Analysis) -> Iterator[Variant]:
    random = [
        replace(term, Z=term.Z[:, [j]], names=(name,))
        for term in analysis.case.random
        for j, name in enumerate(term.names)
    ]
    if len(random) > len(analysis.case.random):
        yield Variant(analysis.with_case(replace(analysis.case, random=tuple(random))))


CORRELATED_EFFECTS = Convention(
    "Whether random effects are correlated",
    "In lmparity, `(x | g)` lets a group's intercept and slope be correlated, and `(x || g)` does not.",
    MIXED.keys(),
    (
        Choice(
            "uncorrelated-effects",
            "The random effects of a group were taken to be uncorrelated.",
            use_uncorrelated_effects,
            (
                cite_manual("Stata's `xtmixed`", "https://www.stata.com/help.cgi?xtmixed"),
                cite_r_run("`lmer` with `||`"),
            ),
        ),
    ),
)


def use_joint_hessian(analysis: Analysis) -> Iterator[Variant]:
    if analysis.fit.fast_model.small:
        yield from substitute_quantity(JOINT_IDS)(analysis)


def use_known_variances(analysis: Analysis) -> Iterator[Variant]:
    if analysis.quantity_id in TEST_IDS:
        modified = analysis.with_overrides({M.C_joint: lambda f: f.at.cov})
        yield Variant(modified.without_call(), "The normal distribution is kept.")
    else:
        yield from substitute_quantity(KNOWN_VARIANCE_IDS)(analysis)


def compute_inflated_cov(f: MixedFit) -> Array:
    """Return the covariance that nlme's summary uses."""
    return f.at.cov * (1 if f.reml else f.n / (f.n - f.p))


@restrict_to_quantities(KNOWN_VARIANCE_IDS.keys())
def use_inflated_cov(analysis: Analysis) -> Iterator[Variant]:
    if not analysis.case.reml:
        modified = replace(analysis, quantity_id=KNOWN_VARIANCE_IDS[analysis.quantity_id]).with_overrides(
            {M.cov: lambda f: f.columns.expand(compute_inflated_cov(f), (0, 1))}
        )
        yield Variant(
            modified.with_call_options(covariance_factor=(analysis.fit.n, analysis.fit.n - analysis.fit.p))
        )


STANDARD_ERRORS = Convention(
    "Standard errors of fixed effects",
    "The variances of a mixed model are estimated, and programs differ in whether the standard errors of the "
    "fixed effects allow for that. lmparity has both forms, as `se` and `se_joint`.",
    JOINT_IDS.keys(),
    (
        Choice(
            "joint-hessian",
            "The standard errors come from the curvature of the likelihood in all the parameters together.",
            use_joint_hessian,
            (cite_statsmodels_run("`MixedLM`"),),
        ),
        Choice(
            "variances-known",
            "The standard errors take the variances as known, and come from (X'V⁻¹X)⁻¹.",
            use_known_variances,
            (cite_r_run("lme4 and nlme"),),
        ),
        Choice(
            "ml-inflated",
            "The standard errors take the variances as known, and under ML are raised by √(n/(n − p)).",
            use_inflated_cov,
            (cite_r_run("nlme, in its summary"),),
        ),
    ),
)


def with_t_test(analysis: Analysis, cov: Array, df: Array) -> Variant:
    return Variant(analysis.with_overrides({M.C_joint: lambda f: cov, M.df_z: lambda f: df}).without_call())


def use_satterthwaite_df(analysis: Analysis) -> Iterator[Variant]:
    yield with_t_test(analysis, analysis.fit.at.cov, analysis.fit.satterthwaite_df)


def use_inner_outer_df(analysis: Analysis) -> Iterator[Variant]:
    groups_by_count = {term.groups.max(): term.groups for term in analysis.case.random}
    levels = [groups_by_count[count] for count in sorted(groups_by_count)]
    if analysis.case.outermost is not None and analysis.fit.columns.full_rank:
        df = formulas.inner_outer_df(analysis.case.X, [term.columns for term in analysis.case.terms], levels)
        yield with_t_test(analysis, compute_inflated_cov(analysis.fit), df)


P_VALUES = Convention(
    "p-values in mixed models",
    "No exact distribution is known for a fixed effect over its standard error, and lme4 prints no p-value. "
    "With few groups the normal distribution gives p-values that are too small.",
    TEST_IDS,
    (
        Choice(
            "mixed-normal",
            "The test uses the normal distribution.",
            keep_analysis,
            (cite_statsmodels_run("`MixedLM`"),),
        ),
        Choice(
            "satterthwaite",
            "The test is a t test on Satterthwaite's degrees of freedom, with lme4's standard error.",
            use_satterthwaite_df,
            (cite_r_run("lmerTest"),),
        ),
        Choice(
            "inner-outer",
            "The test is a t test, on degrees of freedom counted at the level where the term varies.",
            use_inner_outer_df,
            (cite_r_run("nlme"),),
        ),
    ),
)


def transform_variances(analysis: Analysis, transform: Callable[[Array], Array]) -> Analysis:
    Gs = [transform(G) for G in analysis.fit.Gs]
    return analysis.with_overrides({M.G: lambda f: flatten(Gs), M.variances: lambda f: lower_triangles(Gs)})


@restrict_to_quantities({"lmm.G", "lmm.variances"})
def use_variance_ratios(analysis: Analysis) -> Iterator[Variant]:
    modified = transform_variances(analysis, lambda G: G / analysis.fit.sigma2)
    yield Variant(modified.with_call_options(quantity_call=lambda s: np.asarray(s.fit.params)[s.fit.k_fe :]))


def use_standard_deviations(analysis: Analysis) -> Iterator[Variant]:
    def convert_to_varcorr(G: Array) -> Array:
        return np.where(np.eye(len(G)), inference.standard_errors(G), inference.correlations(G))

    if analysis.quantity.getter is M.sigma2:
        modified = analysis.with_overrides({M.sigma2: lambda f: np.sqrt(f.at.sigma2)})
        yield Variant(modified.with_call_options(quantity_call=lambda s: np.sqrt(s.fit.scale)))
    else:
        modified = transform_variances(analysis, convert_to_varcorr)
        yield Variant(
            modified.with_call_options(
                quantity_call=lambda s: np.sqrt(np.append(np.diag(s.fit.cov_re), s.fit.vcomp))
            )
        )


VARIANCES = Convention(
    "Variances, ratios or standard deviations",
    "lmparity's `G` and `sigma2` are in squared units of the response, as are `cov_re`, `vcomp` and `scale` "
    "in statsmodels.",
    {"lmm.G", "lmm.variances", "lmm.sigma2"},
    (
        Choice(
            "variance-ratio",
            "The number is the variance divided by the residual variance.",
            use_variance_ratios,
            (cite_statsmodels_run("`MixedLM`, in `params`"),),
        ),
        Choice(
            "standard-deviation",
            "The number is a standard deviation or a correlation, and not a variance or a covariance.",
            use_standard_deviations,
            (cite_r_run("lme4, in `VarCorr`"),),
        ),
    ),
)

PREDICTIONS = Convention(
    "Whether predictions include the random effects",
    "A prediction for a known group can include that group's random effects. lmparity's `fitted` does, and "
    "its `fitted_marginal` does not.",
    MARGINAL_IDS.keys(),
    (
        Choice(
            "conditional",
            "The fitted values include the random effects.",
            substitute_quantity(CONDITIONAL_IDS),
            (cite_r_run("lme4, in `predict`"), cite_statsmodels_run("`MixedLM`, in `fittedvalues`")),
        ),
        Choice(
            "marginal",
            "The fitted values leave out the random effects.",
            substitute_quantity(MARGINAL_IDS),
            (cite_statsmodels_run("`MixedLM`, in `predict`"),),
        ),
    ),
)
