"""MixedLM's defects."""

from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.conditioning import compute_ratio_eigenvalues, is_invertible
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.comparison.tolerance import SAFETY_FACTOR
from parity_tests.harness.defects.defect import (
    FROM_MIXED_FIT,
    MIXED_FIT,
    Defect,
    get_infinite_bound,
)
from parity_tests.harness.defects.statsmodels.rank import is_rank_deficient
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import OPTIMUM
from reference_impl import linalg

CUTOFF = 1e-10  # MixedLM's own, on the eigenvalues of G/σ² in the data's units
GRADIENT_TOLERANCE = 1e-5  # per row, at which its optimisers stop
AT_TRIAL_RATIOS = {
    "lmm.loglik_at",
    "lmm.score_at",
    "lmm.hessian_at",
    "lmm.loglik_at_coef",
    "lmm.score_at_coef",
}


def is_below_cutoff(ratios: Sequence[Array]) -> bool:
    return any(np.isfinite(ratio).all() and (np.linalg.eigvalsh(ratio) < CUTOFF).any() for ratio in ratios)


def has_singular_ratio(evaluation: CaseEvaluation) -> bool:
    if evaluation.failure:  # there is no fit, so the last point that the optimiser tried must show the cause
        return is_below_cutoff(getattr(evaluation.failure.__cause__, "last_ratios", []))
    fit = evaluation.fit
    return is_below_cutoff(fit.ratios) or not all(map(is_invertible, compute_ratio_eigenvalues(fit)))


def is_suboptimal_gradient_fit(evaluation: CaseEvaluation) -> bool:
    return evaluation.has_evidence("_by_gradient") and evaluation.fit.loglik < evaluation.fit.optimum


def meets_stopping_rule(evaluation: CaseEvaluation) -> bool:
    """Whether the true gradient at the subject's estimates is below MixedLM's tolerance."""
    fit = evaluation.fit
    factors = [np.linalg.qr(L.T)[1].T for L in fit.factors]
    gradients = [np.tril(2 * S @ L) for S, L in zip(fit.at.score, factors, strict=True)]
    return bool(np.abs(np.concatenate(gradients, axis=None)).max() <= GRADIENT_TOLERANCE * fit.n)


def bound_by_start_value(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> float:
    """The optimiser never decreases the log-likelihood, so it ends no lower than at its start, G = σ²I."""
    fit = reference.fit
    return fit.optimum - fit.evaluate([np.eye(term.k) for term in fit.terms]).loglik


def bound_singular_ratio_error(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> float:
    """Below the cut-off the formulas have no bound. Above it, they lose the digits of inverting G twice."""
    if evaluation.failure:
        return np.inf
    if quantity is OPTIMUM:
        return bound_by_start_value(evaluation, quantity, reference)
    if is_below_cutoff(evaluation.fit.ratios):
        return np.inf
    condition = max(values[-1] / values[0] for values in compute_ratio_eigenvalues(evaluation.fit))
    bound = SAFETY_FACTOR * linalg.EPS * condition**2
    return bound if bound < 1 else np.inf


RESTART_ADVICE = (
    "Start it at the optimum: take check(results).refit(), or the start_params that check prints. Another "
    "optimiser, such as Powell's, often stops short too."
)


DEFECTS = [
    Defect(
        "gradient-sign",
        "MixedLM's gradient has the wrong sign at a negative root of a variance",
        "The optimiser works on a triangular L with G = σ²LL'. score() forms G and factorises it again, so "
        "where a diagonal entry of L is negative it returns the slope at the mirror image.",
        "Negate that column of L, take the slope there, and negate the slope's entries for that column.",
        {"lmm.score_at"},
        lambda e: any((L.diagonal() < 0).any() for L in e.fit.trial_factors),
        ("mixed-gradient-sign", "lmm.score_at"),
        'print(smf.mixedlm("y ~ x", d, groups="g").fit().model.score(np.array([-0.5])))',
        overrides=lambda e: MUTANTS["gradient-sign"].overrides,
    ),
    Defect(
        "misled-optimiser",
        "The default fit stops short once it has crossed zero",
        "When a step takes a diagonal entry of L below zero, the optimiser follows a gradient of the wrong "
        "sign. It ends below the maximum, and often reports convergence.",
        RESTART_ADVICE,
        MIXED_FIT,
        lambda e: is_suboptimal_gradient_fit(e) and e.has_evidence("_crossed_zero"),
        ("worked-grouped-mixed", "lmm.optimum"),
        'print(smf.mixedlm("response ~ predictor", d, groups="group").fit().llf)',
        error_bound=bound_by_start_value,
        rounding=True,
    ),
    Defect(
        "early-stop",
        "The default fit stops early where the likelihood is flat in the data's units",
        "It starts from G = σ²I and stops when the gradient per row is below 1e-5, whatever the units of "
        "the random slopes. With many rows, ratios far from 1 or a variance near zero, that is short of the "
        "maximum, or at a lower local maximum.",
        RESTART_ADVICE,
        MIXED_FIT,
        lambda e: is_suboptimal_gradient_fit(e) and meets_stopping_rule(e),
        ("sleepstudy-small-units", "lmm.optimum"),
        'd["x"] = d.Days / 1000\n'
        'print(smf.mixedlm("Reaction ~ x", d, groups="Subject", re_formula="x").fit().llf)',
        error_bound=bound_by_start_value,
        rounding=True,
    ),
    Defect(
        "collapse",
        "MixedLM's formulas collapse below a variance ratio of 1e-10",
        "They use the inverse of G, and treat an eigenvalue of G/σ² below 1e-10 as infinite rather than "
        "as zero. Fixed effects are zeroed, the log-likelihood jumps or is infinite, or the fit raises, "
        "even if its optimiser was only passing through such a point. Just above that, a correlation near ±1 "
        "costs digits.",
        f"{RESTART_ADVICE} Where a variance is zero at the optimum, use check(results).table().",
        FROM_MIXED_FIT - AT_TRIAL_RATIOS,
        has_singular_ratio,
        ("mixed-lbfgs-zero", "lmm.coef"),
        'print(smf.mixedlm("y ~ x", d, groups="g").fit(method="lbfgs").fe_params)',
        error_bound=bound_singular_ratio_error,
        raises=(ValueError, AttributeError),
        rounding=True,
    ),
    Defect(
        "variance-se",
        "bse_re has the wrong units",
        "It is the standard error of G/σ², multiplied by σ. summary() prints it beside G itself.",
        'Take check(results).reference("lmm.G_se").',
        {"lmm.G_se"},
        lambda e: True,
        ("mixed-variance-se", "lmm.G_se"),
        'print(smf.mixedlm("y ~ 1", d, groups="g").fit().bse_re)',
        overrides=lambda e: MUTANTS["variance-se-units"].overrides,
    ),
    Defect(
        "variance-se-labels",
        "bse_re raises on a fit to pandas data that has variance components",
        "The wrapper that labels it has no names for the variance components.",
        'Take check(results).reference("lmm.G_se").',
        {"lmm.G_se"},
        lambda e: e.has_evidence("_components") and e.case.invocation.route != "arrays",
        ("pastes-pandas", "lmm.G_se"),
        'vc = {"cask": "0 + cask"}\n'
        'print(smf.mixedlm("strength ~ 1", d, groups="batch", re_formula="1", vc_formula=vc).fit().bse_re)',
        raises=(ValueError,),
    ),
    Defect(
        "sparse-components",
        "With use_sparse, the fitted values, residuals and random_effects_cov raise",
        "They join the sparse matrices of the variance components with functions for dense ones.",
        "Fit without use_sparse.",
        {"lmm.fitted", "lmm.resid", "lmm.blup_cov"},
        lambda e: e.has_evidence("_sparse"),
        ("pastes-sparse", "lmm.fitted"),
        'by = {"groups": "batch", "re_formula": "1", "vc_formula": {"cask": "0 + cask"}}\n'
        'print(smf.mixedlm("strength ~ 1", d, use_sparse=True, **by).fit().fittedvalues)',
        raises=(ValueError,),
    ),
    Defect(
        "missing-groups",
        'MixedLM(y, X, groups, missing="drop") raises if there is a row to drop',
        "It drops the row from y and X, and then splits them by the groups as they were given.",
        'Drop incomplete rows first, or use smf.mixedlm(..., missing="drop").',
        MIXED_FIT,
        lambda e: e.failure and e.case.invocation.route != "formula" and e.case.has_incomplete_rows,
        ("mixed-missing", "lmm.optimum"),
        "d.loc[len(d)] = [0, np.nan]\n"
        'print(sm.MixedLM(d.y, np.ones((len(d), 1)), d.g, missing="drop").fit().llf)',
        raises=(IndexError,),
    ),
    Defect(
        "mixed-rank",
        "MixedLM does not handle dependent fixed-effect columns",
        "It solves with X'V⁻¹X, which is then singular, so it raises or returns noise.",
        "Drop the dependent columns.",
        FROM_MIXED_FIT,
        is_rank_deficient,
        ("mixed-collinear", "lmm.optimum"),
        'print(smf.mixedlm("y ~ g + I(2 * g)", d, groups="g").fit().llf)',
        error_bound=get_infinite_bound,
        raises=(ValueError,),
        documented=True,
        rounding=True,
    ),
]
