"""Mutants of the mixed model. Each overrides some properties of the fit `f` with wrong formulas."""

from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Array
from parity_tests.harness.comparison.overrides import compute_original, refit
from parity_tests.harness.mutants.mutant import Mutant
from reference_impl import MixedFit, algebra, estimation
from reference_impl.mixed import Term, dense
from reference_impl.mixed.model import lower_triangles

M = MixedFit
Mixed = Mutant[MixedFit]

MAX_DENSE_ROWS = 500  # beyond which a diagnosis is not worth an n × n inverse


def _compute_prediction_error_covs(f: MixedFit) -> Sequence[Array]:
    """Return the covariances of the BLUPs' errors, which allow for the estimated fixed effects."""
    if f.n > MAX_DENSE_ROWS:
        return compute_original(f, M.effect_covs)
    at = dense.Evaluation(f.X_kept, f.y, f.terms, f.ratios, f.reml)
    at.V_inv = dense.reml_projection(f.X_kept, at.V_inv)
    return at.blup_covs


def _compute_reml_terms(f: MixedFit) -> float:
    return (f.p * np.log(2 * np.pi) + dense.log_det(f.at.cov)) / 2


def _get_column_signs(f: MixedFit) -> Array:
    return lower_triangles([np.ones_like(L) * np.sign(L.diagonal()) for L in f.required_trial_factors])


MUTANTS = [
    Mixed(
        "ml-for-reml",
        "lmm.loglik",
        "ML and REML were exchanged",
        {
            M.at: lambda f: refit(f, reml=not f.reml).evaluate(f.factors),
            M.trial: lambda f: refit(f, reml=not f.reml).evaluate(f.required_trial_factors),
        },
    ),
    Mixed(
        "reml-constant",
        "lmm.loglik",
        "the restricted likelihood includes ½ log |X'X|, as in some textbooks",
        {M.loglik: lambda f: f.at.loglik + f.reml * dense.log_det(f.X_kept.T @ f.X_kept) / 2},
    ),
    Mixed(
        "reml-terms-left-out",
        "lmm.loglik",
        "the two terms that REML adds to the log-likelihood were left out",
        {M.loglik: lambda f: f.at.loglik - f.reml * _compute_reml_terms(f)},
    ),
    Mixed(
        "reml-bic",
        "lmm.bic",
        "BIC uses log(n − p) under REML, as nlme does",
        {M.bic: lambda f: estimation.bic(f.loglik, f.parameter_count, f.at.df)},
    ),
    Mixed(
        "joint-for-gls",
        "lmm.se",
        "the covariance comes from the joint Hessian, as in MixedLM; see lmm.se_joint",
        {M.cov: lambda f: f.cov_joint},
    ),
    Mixed(
        "gls-for-joint",
        "lmm.se_joint",
        "the covariance is (X'V⁻¹X)⁻¹, as in lme4; see lmm.se",
        {M.C_joint: lambda f: f.at.cov},
    ),
    Mixed(
        "ml-se-inflated",
        "lmm.se",
        "the covariance was multiplied by n/(n − p), as nlme's summary does under ML",
        {M.cov: lambda f: compute_original(f, M.cov) * f.n / (f.n - f.p)},
    ),
    Mixed(
        "mixed-t-for-normal",
        "lmm.pvalue",
        "the t distribution on n − p degrees of freedom was used in place of the normal",
        {M.df_z: lambda f: f.n - f.p},
    ),
    Mixed(
        "marginal-for-conditional",
        "lmm.fitted",
        "the fitted values leave out the random effects",
        {M.fitted: lambda f: f.fitted_marginal},
    ),
    Mixed(
        "conditional-for-marginal",
        "lmm.fitted_marginal",
        "the fitted values include the random effects",
        {M.fitted_marginal: lambda f: f.fitted},
    ),
    Mixed(
        "prediction-error-variance",
        "lmm.blup_cov",
        "the covariance allows for the estimated fixed effects",
        {M.effect_covs: _compute_prediction_error_covs},
    ),
    Mixed(
        "variance-se-units",
        "lmm.G_se",
        "the standard error of G/σ² was multiplied by σ, not carried to G",
        {M.G_se: lambda f: np.sqrt(f.sigma2 * algebra.inverse(-f.hessian).diagonal()[f.p :])},
    ),
    Mixed(
        "term-left-out",
        "lmm.V",
        "V leaves out the first random term, such as block × treatment",
        {M.Z: lambda f: dense.random_design([Term(f.terms[0].groups, 0 * f.terms[0].Z), *f.terms[1:]])},
    ),
    Mixed(
        "gradient-sign",
        "lmm.score_at",
        "the slope was taken at the Cholesky factor with a positive diagonal, not at the one given",
        {M.score_at: lambda f: compute_original(f, M.score_at) * _get_column_signs(f)},
    ),
]
