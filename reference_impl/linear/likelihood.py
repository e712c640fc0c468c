"""The normal likelihood, at its maximum and at trial parameters."""

from functools import cached_property

from reference_impl import estimation
from reference_impl.arguments import require_argument
from reference_impl.linalg import Scalar, Vector
from reference_impl.linear.least_squares import LeastSquares


class Likelihood(LeastSquares):
    """The formulas are in `estimation`."""

    @cached_property
    def loglik(self) -> Scalar:
        r"""SSE is the least value of the loss. With weights, half the sum of their logarithms is added.

        $$ \ell = -\frac{n}{2}\log(2\pi SSE / n) - \frac{n}{2} $$
        """
        return estimation.profile_log_likelihood(self.mask_if_perfect(self.sse), self.n, self.log_det)

    @cached_property
    def aic(self) -> Scalar:
        r"""$$ AIC = -2\ell + 2p $$"""
        return estimation.aic(self.loglik, self.p)

    @cached_property
    def bic(self) -> Scalar:
        r"""$$ BIC = -2\ell + p \log n $$"""
        return estimation.bic(self.loglik, self.p, self.n)

    @cached_property
    def aic_with_scale(self) -> Scalar:
        r"""$$ AIC = -2\ell + 2(p + 1) $$"""
        return estimation.aic(self.loglik, self.p + 1)

    @cached_property
    def bic_with_scale(self) -> Scalar:
        r"""$$ BIC = -2\ell + (p + 1) \log n $$"""
        return estimation.bic(self.loglik, self.p + 1, self.n)

    @cached_property
    def posterior_mean(self) -> Vector:
        return estimation.posterior_mean(self.whiten(self.X), self.yw)

    # At `trial_coef` and `trial_scale`.

    @cached_property
    def trial_b(self) -> Vector:
        return require_argument("trial_coef", self.trial_coef)

    @cached_property
    def trial_sse(self) -> Scalar:
        return estimation.loss(self.whiten(self.X), self.yw, self.trial_b)

    @cached_property
    def density(self) -> Vector:
        r"""
        $$ p(y_i) = \frac{1}{\sqrt{2\pi\sigma^2}} \exp\left(-\frac{(y_i - x_i'b)^2}{2\sigma^2}\right) $$
        """
        return estimation.density(
            self.y - self.X @ self.trial_b, require_argument("trial_scale", self.trial_scale)
        )

    @cached_property
    def likelihood(self) -> Scalar:
        return estimation.likelihood(self.density)

    @cached_property
    def loglik_at_scale(self) -> Scalar:
        r"""$$ \ell(b, \sigma^2) = -\frac{n}{2}\log(2\pi\sigma^2) - \frac{SSE(b)}{2\sigma^2} $$"""
        return estimation.log_likelihood(
            self.trial_sse, require_argument("trial_scale", self.trial_scale), self.n, self.log_det
        )

    @cached_property
    def loglik_at_coef(self) -> Scalar:
        r"""$$ \ell(b, SSE(b) / n) = -\frac{n}{2}\log(2\pi SSE(b) / n) - \frac{n}{2} $$"""
        return estimation.profile_log_likelihood(self.trial_sse, self.n, self.log_det)

    @cached_property
    def score(self) -> Vector:
        return estimation.score(
            self.whiten(self.X), self.yw, self.trial_b, require_argument("trial_scale", self.trial_scale)
        )

    @cached_property
    def score_at_coef(self) -> Vector:
        r"""$$ \frac{X'(y - Xb)}{SSE(b) / n} $$"""
        return estimation.score(self.whiten(self.X), self.yw, self.trial_b, self.trial_sse / self.n)
