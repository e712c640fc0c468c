"""The linear mixed model y = Xβ + Zb + ε: the formulas of `dense`, put together.

The random effects b have covariance G, and the errors ε have σ²I. Given the *ratios* G/σ², everything else
has a closed form. So a fit has two parts. `solver.fit` searches for the ratios of greatest likelihood, and
`dense.Evaluation` computes the model at them. For a standard error the path is

    se, cov, at, evaluate, dense.Evaluation.cov, dense.gls_cov, and from there V_inv, sigma2, Omega and Z,

and the ratios come from factors, best and solver.fit.

The definitions in `dense` invert an n × n matrix. Above 200 rows, or where that would lose digits, `fast`
gives the same numbers in their place. `route` says which of the two ran.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference_impl import (
    algebra,
    estimation,
    inference,
    influence,
    linalg,
    ols,
    prediction,
)
from reference_impl.arguments import require_argument
from reference_impl.columns import Columns
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.mixed import (
    Term,
    blocks,
    dense,
    kenward_roger,
    parameters,
    small_sample,
    solver,
    summaries,
)
from reference_impl.mixed.fast import adjustment, structured

DENSE_ROWS = 200  # up to here, the n × n definitions take a few milliseconds
DENSE_LOSS = 1e5  # the most by which they may magnify a rounding error: 5 digits of 16

type Evaluation = dense.Evaluation | structured.Evaluation


def flatten(arrays: Sequence[Matrix]) -> Vector:
    """The entries of each term's array, row by row, in one vector."""
    return np.concatenate([np.ravel(array) for array in arrays])


def lower_triangles(matrices: Sequence[Matrix]) -> Vector:
    return flatten([matrix[np.tril_indices(len(matrix))] for matrix in matrices])


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit:
    """A mixed model at its best variance ratios, or at given ones. Values of a dropped column are NaN."""

    X: Matrix
    y: Vector
    terms: Sequence[Term]
    reml: bool = True  # restricted maximum likelihood, which allows for estimating β; or else plain ML
    alpha: float = 0.05  # intervals cover with probability 1 − α

    # Further questions. Only the properties that answer one need it.
    hypothesis: Matrix | None = None  # `R` in the hypothesis Rβ = q
    q: Vector | None = None
    X_new: Matrix | None = None  # rows to predict
    trial_coef: Vector | None = None  # parameters away from the best ones
    trial_factors: Sequence[Matrix] | None = None  # for each term, a triangular L with LL' = G/σ²
    given_ratios: Sequence[Matrix] | None = None  # to be used in place of the best ones

    # The data.

    @cached_property
    def columns(self) -> Columns:
        return Columns(linalg.compress(self.X))

    @cached_property
    def X_kept(self) -> Matrix:
        """X without any column that depends on earlier ones."""
        return self.columns.select_kept(self.X)

    @cached_property
    def n(self) -> int:
        return len(self.y)

    @cached_property
    def p(self) -> int:
        return len(self.columns.kept)

    @cached_property
    def nobs(self) -> int:
        r"""$$ n = \text{the number of rows used} $$"""
        return ols.observations(np.full(self.n, True))

    @cached_property
    def group_sizes(self) -> Vector:
        r"""Of the factor with the fewest groups. It has m of them, and group g has n_g rows.

        $$ m, \quad \min_g n_g, \quad \max_g n_g, \quad n / m $$
        """
        return summaries.group_sizes(min(self.terms, key=lambda term: term.m).groups)

    # The variance ratios.

    @cached_property
    def best(self) -> solver.Fit:
        return solver.fit(self.X_kept, self.y, self.terms, self.reml)

    @cached_property
    def factors(self) -> Sequence[Matrix]:
        """Matrix square roots of the ratios: for each term, L with LL' = G/σ². Any L gives a valid G."""
        if self.given_ratios is None:
            return self.best.factors
        return [structured.factor(ratio) for ratio in self.given_ratios]

    def compute_ratios(self, factors: Sequence[Matrix]) -> list[Matrix]:
        exact = [L * linalg.convert_number(1, self.y) for L in factors]
        return [L @ L.T for L in exact]

    @cached_property
    def ratios(self) -> Sequence[Matrix]:
        return self.compute_ratios(self.factors)

    # The model at given ratios.

    @cached_property
    def at(self) -> Evaluation:
        """The model evaluated at the fitted ratios. Read `dense.Evaluation` next."""
        return self.evaluate(self.factors)

    def evaluate(self, factors: Sequence[Matrix]) -> Evaluation:
        if not self.can_use_dense(factors):
            return self.fast_model.at_factors(factors)
        # A check in high precision passes balls, which are numbers with error bounds (see `linalg`). They are
        # too slow for whole n × n matrices, so they take V block by block. Floats go to `dense`.
        evaluation_class = blocks.Evaluation if linalg.is_ball(self.y) else dense.Evaluation
        return evaluation_class(self.X_kept, self.y, self.terms, self.compute_ratios(factors), self.reml)

    def can_use_dense(self, factors: Sequence[Matrix]) -> bool:
        """Whether `dense` is quick and accurate on these data. Skip this on a first reading.

        Its inverses magnify a rounding error by the square of the condition numbers of X and of V.
        """
        if linalg.is_ball(self.y):  # then more precision makes up for any loss
            return True
        if self.n > DENSE_ROWS:
            return False
        largest = 1.0  # a bound on the eigenvalues of V/σ², of which the smallest is at least 1
        for term, L in zip(self.terms, factors, strict=True):
            row_variances = ((np.abs(term.Z) @ np.abs(L)) ** 2).sum(axis=1)
            largest += np.bincount(term.groups, row_variances).max()
        return (self.columns.condition * largest) ** 2 <= DENSE_LOSS

    @cached_property
    def fast_model(self) -> structured.Model:
        return structured.Model(self.X_kept, self.y, self.terms, self.reml)

    @cached_property
    def route(self) -> str:
        """Which implementation computes the values: "dense" or "fast"."""
        return "dense" if self.can_use_dense(self.factors) else "fast"

    # The variances.

    @cached_property
    def sigma2(self) -> Scalar:
        return self.at.sigma2

    @cached_property
    def Gs(self) -> list[Matrix]:
        """For each term, the covariance of one group's random effects."""
        return [summaries.group_covariance(ratio, self.sigma2) for ratio in self.ratios]

    @cached_property
    def G(self) -> Vector:
        r"""`G` gives the entries of one group's block G₁, term after term. `G_full` gives the whole matrix.

        Ψ₁ holds the variance ratios. For a random intercept it is the one number θ, and G₁ is σ₁².

        $$ G_1 = \operatorname{Var}(\text{the effects of one group}) = \sigma^2 \Psi_1 $$
        """
        return flatten(self.Gs)

    @cached_property
    def variances(self) -> Vector:
        r"""$$ (G_1)_{jk}, \quad k \le j $$"""
        return lower_triangles(self.Gs)

    @cached_property
    def G_se(self) -> Vector:
        return summaries.variance_se(
            self.ratios, self.sigma2, self.at.sigma2_gradient, self.hessian, self.at.df
        )

    @cached_property
    def icc(self) -> Scalar:
        return summaries.intraclass_correlation(self.G[0], self.sigma2)

    @cached_property
    def Z(self) -> Matrix:
        r"""The covariate z is 1 for a random intercept. A random slope has a further column for each group.

        $$ Z_{ig} = z_i \text{ if row } i \text{ is in group } g, \quad 0 \text{ otherwise} $$
        """
        return dense.random_design(self.terms)

    @cached_property
    def G_full(self) -> Matrix:
        return dense.random_covariance(self.terms, self.Gs)

    @cached_property
    def V(self) -> Matrix:
        return dense.marginal_covariance(self.Z, self.G_full, self.sigma2)

    # The fixed effects, with the variances taken as known, as in lme4. `se` and `t` belong together.

    @cached_property
    def b(self) -> Vector:
        """The estimate of β for the kept columns, named as in the linear fit. The random b are `effects`."""
        return self.at.coef

    @cached_property
    def coef(self) -> Vector:
        return self.columns.expand(self.b)

    @cached_property
    def cov(self) -> Matrix:
        r"""$$ C = (X' V^{-1} X)^{-1} $$"""
        return self.columns.expand(self.at.cov, axes=(0, 1))

    @cached_property
    def se(self) -> Vector:
        return inference.standard_errors(self.cov)

    @cached_property
    def corr(self) -> Matrix:
        return inference.correlations(self.cov)

    @cached_property
    def t(self) -> Vector:
        r"""$$ t_j = \hat\beta_j / se_j $$"""
        return inference.t_ratios(self.coef, self.se)

    # Their tests as in lmerTest, which allows for the error in the estimated variances.

    @cached_property
    def satterthwaite_df(self) -> Vector:
        r"""The denominator is the variance of Cⱼⱼ as an estimate. In it, g is the slope of Cⱼⱼ in the
        ratios θ, and H̃ is the log-likelihood's curvature in them, both with β and σ² at their best.

        $$ df_j = 2 C_{jj}^2 / \operatorname{Var}(C_{jj}) $$
        $$ \operatorname{Var}(C_{jj}) = g'(-\tilde H)^{-1} g + 2 C_{jj}^2 / \nu $$
        """
        return self.columns.expand(small_sample.satterthwaite_df(self.at, linalg.identity(self.p, self.y)))

    @cached_property
    def satterthwaite_pvalue(self) -> Vector:
        r"""$$ 2 P(T_{df_j} > |t_j|) $$"""
        return inference.two_sided_p(self.t, self.satterthwaite_df)

    @cached_property
    def satterthwaite_ci(self) -> Matrix:
        r"""$$ \hat\beta_j \pm t_{df_j}(1 - \alpha / 2) \, se_j $$"""
        return inference.interval(self.coef, self.se, self.satterthwaite_df, self.alpha)

    # Their tests by Kenward and Roger's method, which also enlarges the covariance. It needs REML.

    @cached_property
    def kenward_roger_adjustment(self) -> kenward_roger.Adjustment:
        at = self.at.uncorrelated  # the same V, in parameters whose information is better conditioned
        if isinstance(at, structured.Evaluation):
            return adjustment.compute_adjustment(at)
        parts = at.parts if isinstance(at, blocks.Evaluation) else [at]
        return kenward_roger.compute_adjustment(parts, at.cov)

    @cached_property
    def kenward_roger_se(self) -> Vector:
        return self.columns.expand(inference.standard_errors(self.kenward_roger_adjustment.adjusted_cov))

    @cached_property
    def kenward_roger_df(self) -> Vector:
        L = linalg.identity(self.p, self.y)
        return self.columns.expand(kenward_roger.contrast_df(self.kenward_roger_adjustment, L))

    @cached_property
    def kenward_roger_pvalue(self) -> Vector:
        r"""Cᴬ is Kenward and Roger's adjusted covariance, and df are their degrees of freedom.

        $$ 2 P(T_{df_j} > |\hat\beta_j| / \sqrt{C^A_{jj}}) $$
        """
        t = inference.t_ratios(self.coef, self.kenward_roger_se)
        return inference.two_sided_p(t, self.kenward_roger_df)

    # statsmodels' MixedLM inverts the curvature in all the parameters together, which gives slightly
    # different standard errors, `se_joint`. `z`, `pvalue`, `ci` and the tests below use those, and not `se`.

    @cached_property
    def hessian(self) -> Matrix:
        return self.at.hessian

    @cached_property
    def C_joint(self) -> Matrix:
        return algebra.inverse(-self.hessian)[: self.p, : self.p]

    @cached_property
    def cov_joint(self) -> Matrix:
        r"""H holds the second derivatives of the log-likelihood in β and θ together.

        $$ C^H = ((-H)^{-1})_{\beta\beta} $$
        """
        return self.columns.expand(self.C_joint, axes=(0, 1))

    @cached_property
    def se_joint(self) -> Vector:
        r"""$$ \sqrt{C^H_{jj}} $$"""
        return inference.standard_errors(self.cov_joint)

    @cached_property
    def z(self) -> Vector:
        r"""$$ z_j = \hat\beta_j / \sqrt{C^H_{jj}} $$"""
        return inference.t_ratios(self.coef, self.se_joint)

    @cached_property
    def df_z(self) -> float:
        """The normal distribution is t on infinitely many degrees of freedom."""
        return np.inf

    @cached_property
    def pvalue(self) -> Vector:
        r"""$$ 2 P(N(0, 1) > |z_j|) $$"""
        return inference.two_sided_p(self.z, self.df_z)

    @cached_property
    def ci(self) -> Matrix:
        r"""The multiplier is a quantile of the standard normal distribution.

        $$ \hat\beta_j \pm z(1 - \alpha / 2) \sqrt{C^H_{jj}} $$
        """
        return inference.interval(self.coef, self.se_joint, self.df_z, self.alpha)

    @cached_property
    def hypothesis_rows(self) -> Matrix:
        return self.columns.select_kept(require_argument("R", self.hypothesis))

    @cached_property
    def contrast(self) -> Vector:
        r"""$$ R \hat\beta $$"""
        return ols.fitted_values(self.hypothesis_rows, self.b)

    @cached_property
    def contrast_se(self) -> Vector:
        r"""$$ \sqrt{(R C^H R')_{jj}} $$"""
        return prediction.mean_se(self.hypothesis_rows, self.C_joint)

    @cached_property
    def wald(self) -> Scalar:
        r"""$$ W = (R\hat\beta - q)'(R C^H R')^{-1}(R\hat\beta - q) $$"""
        return inference.wald(self.hypothesis_rows, require_argument("q", self.q), self.b, self.C_joint)

    @cached_property
    def wald_pvalue(self) -> Scalar:
        return inference.chi2_p(self.wald, len(self.hypothesis_rows))

    # The random effects, and predictions.

    @cached_property
    def effects(self) -> Sequence[Matrix]:
        """For each term, a row of predicted effects for each group."""
        return self.at.blups

    @cached_property
    def blups(self) -> Vector:
        r"""$$ \hat b = G Z' V^{-1} (y - X \hat\beta) $$"""
        return flatten(self.effects)

    @cached_property
    def effect_covs(self) -> Sequence[Matrix]:
        return self.at.blup_covs

    @cached_property
    def blup_cov(self) -> Vector:
        return flatten(self.effect_covs)

    @cached_property
    def fitted_marginal(self) -> Vector:
        r"""$$ X \hat\beta $$"""
        return ols.fitted_values(self.X_kept, self.b)

    @cached_property
    def fitted(self) -> Vector:
        return summaries.conditional_fitted(self.X_kept, self.b, self.terms, self.effects)

    @cached_property
    def new_mean(self) -> Vector:
        r"""$$ x' \hat\beta $$"""
        return ols.fitted_values(self.columns.select_kept(require_argument("X_new", self.X_new)), self.b)

    @cached_property
    def resid_marginal(self) -> Vector:
        r"""$$ y - X \hat\beta $$"""
        return ols.residuals(self.y, self.fitted_marginal)

    @cached_property
    def resid(self) -> Vector:
        r"""$$ y - X \hat\beta - Z \hat b $$"""
        return ols.residuals(self.y, self.fitted)

    @cached_property
    def resid_scaled(self) -> Vector:
        r"""$$ (y - X \hat\beta - Z \hat b) / \sigma $$"""
        return influence.standardise(self.resid, self.sigma2)

    # The likelihood.

    @cached_property
    def loglik(self) -> Scalar:
        return self.at.loglik

    @cached_property
    def optimum(self) -> Scalar:
        r"""The log-likelihood at the best ratios, even if others were given.

        $$ \max_\theta \ell_R(\theta) $$
        """
        factors = self.best.factors
        return self.evaluate(factors).loglik if self.can_use_dense(factors) else self.best.loglik

    @cached_property
    def parameter_count(self) -> int:
        """The fixed effects, the distinct entries of G, and σ²."""
        return self.p + len(parameters(self.terms)) + 1

    @cached_property
    def aic(self) -> Scalar:
        r"""The count k takes in the fixed effects, the distinct entries of G, and σ².

        $$ AIC = -2\ell_R + 2k $$
        """
        return estimation.aic(self.loglik, self.parameter_count)

    @cached_property
    def bic(self) -> Scalar:
        r"""The count k takes in the fixed effects, the distinct entries of G, and σ².

        $$ BIC = -2\ell_R + k \log n $$
        """
        return estimation.bic(self.loglik, self.parameter_count, self.n)

    @cached_property
    def required_trial_factors(self) -> Sequence[Matrix]:
        return require_argument("trial_factors", self.trial_factors)

    @cached_property
    def trial(self) -> Evaluation:
        return self.evaluate(self.required_trial_factors)

    @cached_property
    def trial_offset(self) -> Vector:
        return require_argument("trial_coef", self.trial_coef) - self.trial.coef

    @cached_property
    def loglik_at(self) -> Scalar:
        r"""The fixed effects and σ² are at their best for the trial ratios θ.

        $$ \ell_R(\theta) $$
        """
        return self.trial.loglik

    @cached_property
    def score_at(self) -> Vector:
        r"""By the chain rule, a slope S in the ratios LL' is a slope 2SL in L.

        $$ \frac{\partial \ell_R}{\partial L} = 2 S L, \quad S = \frac{\partial \ell_R}{\partial (LL')} $$
        """
        return lower_triangles(
            [2 * S @ L for S, L in zip(self.trial.score, self.required_trial_factors, strict=True)]
        )

    @cached_property
    def hessian_at(self) -> Matrix:
        return self.trial.hessian

    @cached_property
    def loglik_at_coef(self) -> Scalar:
        r"""Here d is the trial β less the best one for θ, and C is the covariance of that best one.

        $$ \ell_R(\theta) - \frac{\nu}{2} \log\left(1 + \frac{d'C^{-1}d}{\nu}\right) $$
        """
        return estimation.log_likelihood_at_offset(
            self.trial.loglik, self.trial_offset, self.trial.cov, self.trial.df
        )

    @cached_property
    def score_at_coef(self) -> Vector:
        r"""Here d is the trial β less the best one for θ, and C is the covariance of that best one.

        $$ -\frac{C^{-1}d}{1 + d'C^{-1}d / \nu} $$
        """
        return estimation.score_at_offset(self.trial_offset, self.trial.cov, self.trial.df)
