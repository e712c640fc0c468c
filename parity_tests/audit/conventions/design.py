"""Conventions of the model itself: its weights, the coding of its factors, and the order of its terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.audit.conventions.convention import (
    Choice,
    Convention,
    Variant,
    VariantGenerator,
    cite_manual,
    cite_r_run,
    cite_statsmodels_run,
    keep_analysis,
    substitute_quantity,
)
from parity_tests.core.model import Array, Tag, Term
from parity_tests.harness.comparison.overrides import compute_original
from parity_tests.harness.quantities import LINEAR
from parity_tests.inputs.recoding import Codings
from reference_impl import LinearFit, covariances, ols

L = LinearFit

STATA_WEIGHTS_URL = "https://www.stata.com/help.cgi?fweight"
SPSS_ANOVA_URL = "https://www.ibm.com/docs/en/spss-statistics/30.0.0?topic=model-sum-squares"
SAS_ANOVA_URL = "http://v8doc.sas.com/sashtml/insight/chap14/sect5.htm"
CONTR_SAS_URL = "https://www.rdocumentation.org/packages/nlme/versions/3.1-13/topics/contr.SAS"
MAX_LEVELS = 12  # of a factor, for each level to be tried as the reference
MAX_PERMUTED_TERMS = 4  # main effects, for every order of them to be tried


def use_frequency_weights(analysis: Analysis) -> Iterator[Variant]:
    """Treat each row as repeated. Copies share its leverage, and in HC0 to HC4 have independent errors."""
    if analysis.case.weights is None:
        return
    w, n = np.where(analysis.case.weights > 0, analysis.case.weights, 1), float(analysis.case.weights.sum())

    def compute_residuals(f: LinearFit) -> Array:
        return compute_original(f, L.e) / (np.sqrt(w) if f.covariance in covariances.HC else 1)

    n = int(n) if n.is_integer() else n
    modified = analysis.with_overrides({L.n: lambda f: n, L.log_det: lambda f: 0})
    if Tag.COVARIANCE in analysis.quantity.tags:  # the meat takes the residual and leverage of one copy
        modified = modified.with_overrides(
            {
                L.e: compute_residuals,
                L.h: lambda f: f.leverage / w,
                L.sse: lambda f: ols.sum_of_squares(compute_original(f, L.e)),
            }
        )
    yield Variant(modified.with_call_options(repeat_rows=True), f"Then there are {n:,.10g} observations.")


def rescale_weights(analysis: Analysis) -> Iterator[Variant]:
    if (w := analysis.case.weights) is not None:
        yield Variant(
            analysis.with_case(replace(analysis.case, weights=w / w[w > 0].mean())).with_call_options(
                rescale_weights=True
            )
        )


WEIGHTS = Convention(
    "What weights mean",
    "A weight can say how precise a row is, or how many identical observations it stands for. The "
    "coefficients are the same either way, but the standard errors are not. `--weights` gives precisions.",
    LINEAR.keys(),
    (
        Choice(
            "precision-weights",
            "Each weight is the inverse of its row's error variance, up to a common factor.",
            lambda analysis: keep_analysis(analysis) if analysis.case.weights is not None else [],
            (cite_r_run("`lm(weights = w)`"), cite_statsmodels_run("`WLS`")),
        ),
        Choice(
            "frequency-weights",
            "The weights are frequencies: each row stands for that many observations.",
            use_frequency_weights,
            (cite_manual("Stata's `fweight`", STATA_WEIGHTS_URL),),
        ),
        Choice(
            "rescaled-weights",
            "The weights were first rescaled to sum to the number of rows.",
            rescale_weights,
            (cite_manual("Stata's `aweight`", STATA_WEIGHTS_URL),),
        ),
    ),
)


# Each column of an ANOVA table: the id of its quantity under each type that has it.
ANOVA_COLUMNS: list[dict[int, str]] = [
    {1: "lm.anova1_ss", 2: "lm.anova2_ss", 3: "lm.anova3_ss"},
    {1: "lm.anova1_df", 2: "lm.anova2_df", 3: "lm.anova3_df"},
    {1: "lm.anova1_ms"},
    {1: "lm.anova1_f", 2: "lm.anova2_f", 3: "lm.anova3_f"},
    {1: "lm.anova1_pvalue", 2: "lm.anova2_pvalue", 3: "lm.anova3_pvalue"},
    {1: "lm.anova1_robust_f", 2: "lm.anova2_robust_f", 3: "lm.anova3_robust_f"},
    {1: "lm.anova1_robust_pvalue", 2: "lm.anova2_robust_pvalue", 3: "lm.anova3_robust_pvalue"},
]


def get_anova_ids(*anova_types: int) -> set[str]:
    return {id for column in ANOVA_COLUMNS for anova_type, id in column.items() if anova_type in anova_types}


def choose_anova_type(anova_type: int) -> VariantGenerator:
    generate_substitutes = substitute_quantity(
        {id: column[anova_type] for column in ANOVA_COLUMNS if anova_type in column for id in column.values()}
    )
    return lambda analysis: [
        variant
        for variant in generate_substitutes(analysis)
        if variant.analysis.quantity.applies(analysis.fit)
    ]


def is_additive(analysis: Analysis) -> bool:
    """Whether no term is an interaction, so that its test of type III does not depend on the coding."""
    return all(len(term.variables) <= 1 for term in analysis.case.terms)


def is_term_test(analysis: Analysis) -> bool:
    return analysis.quantity.axes == "t"


def is_not_term_test(analysis: Analysis) -> bool:
    return not is_term_test(analysis)


ANOVA_TYPE = Convention(
    "The type of a sum of squares",
    "Unless the design is balanced, a term's sum of squares depends on which other terms it is adjusted for. "
    "lmparity has all three types, as `anova1_ss`, `anova2_ss` and `anova3_ss`.",
    get_anova_ids(1, 2, 3),
    (
        Choice(
            "type-1",
            "The sums of squares are of type I: each term is adjusted for the terms before it.",
            choose_anova_type(1),
            (cite_r_run("`anova`"), cite_statsmodels_run("`anova_lm`")),
        ),
        Choice(
            "type-2",
            "The sums of squares are of type II: each term is adjusted for all that do not contain it.",
            choose_anova_type(2),
            (cite_r_run("`car::Anova`"),),
        ),
        Choice(
            "type-3",
            "The sums of squares are of type III: each term is adjusted for all the others.",
            choose_anova_type(3),
            (
                cite_manual("SPSS's `GLM`, in a model without interactions", SPSS_ANOVA_URL, is_additive),
                cite_manual("SAS, in a model without interactions", SAS_ANOVA_URL, is_additive),
                cite_r_run("`car::Anova(type = 3)`"),
            ),
        ),
    ),
)


def reorder_terms(analysis: Analysis, terms: Sequence[Term]) -> Variant:
    names = ", ".join(term.name for term in terms if term.variables)
    return Variant(analysis.with_options(terms=tuple(terms)), f"The order is {names}.")


def use_formula_order(analysis: Analysis) -> Iterator[Variant]:
    if analysis.source:
        formula_case = analysis.source.recode_case(analysis.case, {})
        yield reorder_terms(
            analysis if formula_case.names == analysis.case.names else analysis.with_case(formula_case),
            formula_case.terms,
        )


def put_factors_first(analysis: Analysis) -> Iterator[Variant]:
    """patsy groups the terms with the same numeric variables, and starts with those that have none."""
    if analysis.source:
        numeric = {term: term.variables.difference(analysis.source.factors) for term in analysis.case.terms}
        group_order = list(dict.fromkeys([frozenset(), *numeric.values()]))
        yield reorder_terms(
            analysis, sorted(analysis.case.terms, key=lambda term: group_order.index(numeric[term]))
        )


def try_other_orders(analysis: Analysis) -> Iterator[Variant]:
    intercept, main_effects, interactions = (
        [term for term in analysis.case.terms if min(len(term.variables), 2) == degree] for degree in range(3)
    )
    orders: list[Sequence[Term]] = []
    if len(main_effects) <= MAX_PERMUTED_TERMS:
        orders += permutations(main_effects)
    else:
        for moved in main_effects:
            others = [term for term in main_effects if term is not moved]
            orders += [[moved, *others], [*others, moved]]
    yield from (reorder_terms(analysis, [*intercept, *order, *interactions]) for order in orders)


TERM_ORDER = Convention(
    "The order of the terms",
    "Sums of squares of type I depend on the order of the terms. lmparity keeps the order of the formula, "
    "with interactions after main effects.",
    get_anova_ids(1),
    (
        Choice(
            "order-as-written",
            "The terms are in the order of the formula.",
            use_formula_order,
            (cite_r_run("`lm`"),),
        ),
        Choice(
            "factors-first",
            "Factors come before numeric terms, whatever their order in the formula.",
            put_factors_first,
            (cite_statsmodels_run("formulas, through patsy"),),
        ),
        Choice("other-order", "The terms were given in another order.", try_other_orders),
    ),
)


def recode_factors(analysis: Analysis, codings: Codings, detail: str = "") -> Iterator[Variant]:
    if analysis.source and codings:
        yield Variant(
            analysis.with_case(analysis.source.recode_case(analysis.case, codings)).with_call_options(
                codings=codings
            ),
            detail,
        )


def get_factor_levels(analysis: Analysis) -> dict[str, list[str]]:
    return (
        {name: factor.levels for name, factor in analysis.source.factors.items()} if analysis.source else {}
    )


def try_other_reference_levels(analysis: Analysis) -> Iterator[Variant]:
    for name, levels in get_factor_levels(analysis).items():
        if len(levels) <= MAX_LEVELS:
            for index, level in enumerate(levels):
                yield from recode_factors(analysis, {name: index}, f"It is {level}, for {name}.")


CODING = Convention(
    "Reference levels and the coding of factors",
    "A factor's coefficients compare its levels with a reference level, or with their mean if the coding "
    "sums to zero. The fitted values are the same either way. The intercept changes, and in a model with "
    "interactions so do the main effects and their tests of type III. lmparity takes the first level.",
    {
        *("lm.coef", "lm.se", "lm.t", "lm.pvalue", "lm.ci", "lm.vif"),
        *("lm.terms_stat", "lm.terms_df", "lm.terms_pvalue", *get_anova_ids(3)),
        *("lmm.coef", "lmm.se", "lmm.se_joint", "lmm.t", "lmm.z", "lmm.pvalue", "lmm.ci"),
        *("lmm.loglik", "lmm.aic", "lmm.bic"),  # which change with the coding under REML
    },
    (
        Choice(
            "first-level",
            "Each factor has its first level as the reference.",
            lambda analysis: recode_factors(analysis, dict.fromkeys(get_factor_levels(analysis), 0)),
            (cite_r_run("`lm`"), cite_statsmodels_run("formulas")),
        ),
        Choice(
            "last-level",
            "Each factor has its last level as the reference.",
            lambda analysis: recode_factors(
                analysis, {name: len(levels) - 1 for name, levels in get_factor_levels(analysis).items()}
            ),
            (
                cite_r_run("`contr.SAS`"),
                cite_manual("SAS's coefficients, according to nlme", CONTR_SAS_URL, is_not_term_test),
            ),
        ),
        Choice(
            "sum-to-zero",
            "Each factor is coded to sum to zero, so that a main effect is averaged over the other factors.",
            lambda analysis: recode_factors(analysis, dict.fromkeys(get_factor_levels(analysis))),
            (
                cite_r_run("`contr.sum`"),
                cite_manual("SPSS's `GLM`, in its tests of type III", SPSS_ANOVA_URL, is_term_test),
                cite_manual("SAS, in its tests of type III", SAS_ANOVA_URL, is_term_test),
            ),
        ),
        Choice("other-level", "One factor has another reference level.", try_other_reference_levels),
    ),
)


def use_minimum_norm_solution(analysis: Analysis) -> Iterator[Variant]:
    if not analysis.fit.columns.full_rank:
        yield Variant(
            analysis.with_overrides({L.coef: lambda f: np.linalg.lstsq(f.whiten(f.X), f.yw, rcond=None)[0]})
        )


DEPENDENT_COLUMNS = Convention(
    "Dependent columns",
    "If a column is a combination of others, many sets of coefficients fit equally well. lmparity drops the "
    "later column, and compares only what the data determine. Drop it yourself to make programs agree.",
    {"lm.coef"},
    (
        Choice(
            "drop-dependent",
            "A column that depends on earlier ones is dropped.",
            keep_analysis,
            (cite_r_run("`lm`"),),
        ),
        Choice(
            "shortest-coefficients",
            "All columns are kept, and the shortest of the equally good coefficient vectors is given.",
            use_minimum_norm_solution,
            (cite_statsmodels_run("`OLS`"),),
        ),
    ),
)
