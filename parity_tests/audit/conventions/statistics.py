"""Conventions of the summary statistics of a fit: information criteria, the likelihood and R²."""

from collections.abc import Iterator

import numpy as np

from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.audit.conventions.convention import (
    Choice,
    Convention,
    Variant,
    cite_manual,
    cite_r_run,
    cite_statsmodels_run,
    restrict_to_quantities,
    substitute_quantity,
)
from parity_tests.harness.quantities.linear import is_unweighted
from reference_impl import LinearFit, estimation, ols

L = LinearFit

SAS_REG_URL = (
    "https://support.sas.com/documentation/cdl/en/statug/67523/HTML/default/statug_reg_details25.htm"
)


# The two forms of each criterion of a linear model: without σ² as a parameter, and with it.
AIC_IDS, BIC_IDS = ("lm.aic", "lm.aic_with_scale"), ("lm.bic", "lm.bic_with_scale")
WITHOUT_SCALE_IDS = {id: pair[0] for pair in (AIC_IDS, BIC_IDS) for id in pair}
WITH_SCALE_IDS = {id: pair[1] for pair in (AIC_IDS, BIC_IDS) for id in pair}


def override_value(analysis: Analysis, value: float) -> Analysis:
    return analysis.with_overrides({analysis.quantity.getter: lambda f: value})


@restrict_to_quantities({*AIC_IDS, *BIC_IDS})
def omit_likelihood_constant(analysis: Analysis) -> Iterator[Variant]:
    fit = analysis.fit
    loglik = -fit.n * np.log(fit.sse / fit.n) / 2
    if analysis.quantity_id in AIC_IDS:
        modified = override_value(analysis, estimation.aic(loglik, fit.p)).with_call_options(
            quantity_call=lambda s: s.fit.nobs * np.log(s.fit.ssr / s.fit.nobs) + 2 * s.fit.model.rank
        )
    else:
        modified = override_value(analysis, estimation.bic(loglik, fit.p, fit.n)).with_call_options(
            quantity_call=lambda s: (
                s.fit.nobs * np.log(s.fit.ssr / s.fit.nobs) + np.log(s.fit.nobs) * s.fit.model.rank
            )
        )
    yield Variant(modified)


@restrict_to_quantities({"lmm.bic"})
def use_residual_df_penalty(analysis: Analysis) -> Iterator[Variant]:
    if analysis.case.reml:
        k, df = analysis.fit.parameter_count, analysis.fit.n - analysis.fit.p
        modified = override_value(analysis, estimation.bic(analysis.fit.loglik, k, df))
        yield Variant(modified.with_call_options(quantity_call=lambda s: -2 * s.fit.llf + k * np.log(df)))


def use_deviance(analysis: Analysis) -> Iterator[Variant]:
    modified = override_value(analysis, -2 * float(analysis.value))
    yield Variant(modified.with_call_options(quantity_call=lambda s: -2 * s.fit.llf))


CRITERIA = Convention(
    "AIC and BIC",
    "Programs count the parameters differently, and some leave out a constant. Differences between models of "
    "the same data are the same either way. lmparity's `aic` and `bic` follow statsmodels, and its "
    "`aic_with_scale` and `bic_with_scale` follow R. For mixed models all of them count every variance.",
    {*AIC_IDS, *BIC_IDS, "lmm.aic", "lmm.bic"},
    (
        Choice(
            "scale-not-counted",
            "Only the coefficients are counted as parameters.",
            substitute_quantity(WITHOUT_SCALE_IDS),
            (cite_statsmodels_run("`OLS`"),),
        ),
        Choice(
            "scale-counted",
            "The error variance σ² is counted as a parameter.",
            substitute_quantity(WITH_SCALE_IDS),
            (cite_r_run("`AIC` and `BIC`"),),
        ),
        Choice(
            "criterion-without-constant",
            "The criterion starts from n log(SSE/n), and so leaves out the likelihood's constant.",
            omit_likelihood_constant,
            (cite_r_run("`extractAIC`"), cite_manual("SAS's `PROC REG`, in AIC and SBC", SAS_REG_URL)),
        ),
        Choice(
            "bic-on-residual-df",
            "Under REML, the penalty of BIC is log(n − p) and not log n.",
            use_residual_df_penalty,
            (cite_r_run("nlme"),),
        ),
    ),
)

DEVIANCE = Convention(
    "The log-likelihood, or −2 times it",
    "Some programs print −2 times the log-likelihood, and call it the deviance or the REML criterion.",
    {"lm.loglik", "lmm.loglik", "lmm.optimum"},
    (
        Choice(
            "deviance",
            "The number is −2 times the log-likelihood.",
            use_deviance,
            (cite_r_run("lme4, in its summary"),),
        ),
    ),
)


def use_centred_tss(analysis: Analysis) -> Iterator[Variant]:
    modified = analysis.with_overrides({L.tss: lambda f: ols.total_sum_of_squares(f.yw, f.whiten(f.ones))})
    if analysis.fit.spans_constant:
        yield Variant(analysis)
    elif analysis.quantity.getter is L.r2:
        yield Variant(
            modified.with_call_options(quantity_call=lambda s: 1 - s.fit.ssr / s.fit.centered_tss),
            "The model has no constant.",
        )


def use_uncentred_tss(analysis: Analysis) -> Iterator[Variant]:
    if analysis.fit.constant_column is None:
        modified = analysis.with_overrides({L.k_constant: lambda f: 0})
        if analysis.quantity.getter is L.r2:
            modified = modified.with_call_options(
                quantity_call=lambda s: 1 - s.fit.ssr / s.fit.uncentered_tss
            )
        yield Variant(modified)


@restrict_to_quantities({"lm.r2"})
def use_within_r2(analysis: Analysis) -> Iterator[Variant]:
    terms = list(enumerate(analysis.case.terms))
    intercept = [k for k, term in terms if not term.variables]
    factors = [k for k, term in terms if len(term.variables) == 1 and len(term.columns) > 1]
    factor_sets = [[k] for k in factors]
    if len(factors) > 1:
        factor_sets.append(factors)
    for absorbed in factor_sets:
        total = analysis.fit.submodels.fit([*intercept, *absorbed]).sse
        names = " and ".join(analysis.case.terms[k].name for k in absorbed)
        yield Variant(
            override_value(analysis, ols.r_squared(analysis.fit.sse, total)).without_call(),
            f"It is within {names}.",
        )


@restrict_to_quantities({"lm.r2"})
def use_unweighted_r2(analysis: Analysis) -> Iterator[Variant]:
    fit = analysis.fit
    r2 = ols.r_squared(ols.sum_of_squares(fit.resid), ols.total_sum_of_squares(fit.y, fit.ones))
    if not is_unweighted(fit):
        yield Variant(
            override_value(analysis, r2).with_call_options(
                quantity_call=lambda s: 1 - np.mean(s.fit.resid**2) / np.var(s.fit.model.endog)
            )
        )


@restrict_to_quantities({"lm.r2"})
def use_squared_correlation(analysis: Analysis) -> Iterator[Variant]:
    r2 = np.corrcoef(analysis.fit.y, analysis.fit.fitted)[0, 1] ** 2
    yield Variant(
        override_value(analysis, r2).with_call_options(
            quantity_call=lambda s: np.corrcoef(s.fit.model.endog, s.fit.fittedvalues)[0, 1] ** 2
        )
    )


R_SQUARED = Convention(
    "R² and its total sum of squares",
    "R² compares the residuals with a total sum of squares, and so does the overall F. lmparity and "
    "statsmodels take the total about the mean whenever the columns span a constant, as a full set of "
    "dummies does, and otherwise about zero. R goes by whether the formula has an intercept.",
    {"lm.r2", "lm.r2_adj", "lm.f", "lm.f_pvalue", "lm.tss", "lm.ess", "lm.df_model"},
    (
        Choice("about-the-mean", "The total sum of squares is about the mean.", use_centred_tss),
        Choice(
            "about-zero",
            "The total sum of squares is about zero, because the formula has no intercept.",
            use_uncentred_tss,
            (cite_r_run("`summary(lm())`"), cite_manual("SAS's `PROC REG`", SAS_REG_URL)),
        ),
        Choice("adjusted-r2", "The number is the adjusted R².", substitute_quantity({"lm.r2": "lm.r2_adj"})),
        Choice(
            "unweighted-r2",
            "The number scores the weighted fit's predictions without the weights, as r2_score does.",
            use_unweighted_r2,
        ),
        Choice(
            "squared-correlation",
            "The number is the squared correlation of the response and the fitted values, without weights.",
            use_squared_correlation,
        ),
        Choice(
            "within-r2",
            "The number is the within R², whose total is what a factor's dummies leave unexplained.",
            use_within_r2,
            (cite_r_run('`plm(model = "within")`'),),
        ),
    ),
)
