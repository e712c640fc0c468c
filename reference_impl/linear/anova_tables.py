"""Analysis of variance: what each term adds to a smaller model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reference_impl import (
    anova,
    estimation,
    inference,
    linalg,
    ols,
)
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.hypothesis_tests import HypothesisTests
from reference_impl.linear.likelihood import Likelihood
from reference_impl.submodels import Comparisons, Submodel, Submodels, Term


class AnovaTables(HypothesisTests, Likelihood):
    """The formulas are in `anova`, and the refits in `submodels`."""

    @cached_property
    def terms(self) -> Sequence[Term]:
        one_per_column = [
            Term([j], set() if j == self.constant_column else {str(j)}) for j in range(self.columns.count)
        ]
        return self.given_terms or one_per_column

    @cached_property
    def submodels(self) -> Submodels:
        return Submodels(self.augmented_r[:, :-2], self.augmented_r[:, -1], self.terms, self.columns)

    @cached_property
    def type1(self) -> Comparisons:
        return self.submodels.compare(anova.sequential)

    @cached_property
    def type2(self) -> Comparisons:
        return self.submodels.compare(anova.hierarchical)

    @cached_property
    def type3(self) -> Comparisons:
        return self.submodels.compare(anova.marginal, intercept=True)

    @cached_property
    def anova1_ss(self) -> Vector:
        r"""$$ SS = SSE(\text{earlier terms}) - SSE(\text{those and this term}) $$"""
        return anova.extra_sum_of_squares(self.type1.sse_without, self.type1.sse_with)

    @cached_property
    def anova1_df(self) -> Vector:
        r"""X₁ and X₀ are the model matrices with the term and without it.

        $$ df = \operatorname{rank} X_1 - \operatorname{rank} X_0 $$
        """
        return ols.degrees_of_freedom(self.type1.rank_with, self.type1.rank_without)

    @cached_property
    def anova1_ms(self) -> Vector:
        r"""$$ MS = SS / df $$"""
        return ols.mean_square(self.anova1_ss, self.anova1_df)

    @cached_property
    def anova1_f(self) -> Vector:
        return anova.f_ratio(self.anova1_ss, self.anova1_df, self.mask_if_perfect(self.mse))

    @cached_property
    def anova1_pvalue(self) -> Vector:
        r"""$$ P(F_{df, n - p} > F) $$"""
        return inference.f_p(self.anova1_f, self.anova1_df, self.df_resid)

    @cached_property
    def anova2_ss(self) -> Vector:
        r"""The others are all the terms that do not contain this one.

        $$ SS = SSE(\text{the others}) - SSE(\text{those and this term}) $$
        """
        return anova.extra_sum_of_squares(self.type2.sse_without, self.type2.sse_with)

    @cached_property
    def anova2_df(self) -> Vector:
        r"""X₁ and X₀ are the model matrices with the term and without it.

        $$ df = \operatorname{rank} X_1 - \operatorname{rank} X_0 $$
        """
        return ols.degrees_of_freedom(self.type2.rank_with, self.type2.rank_without)

    @cached_property
    def anova2_f(self) -> Vector:
        return anova.f_ratio(self.anova2_ss, self.anova2_df, self.mask_if_perfect(self.mse))

    @cached_property
    def anova2_pvalue(self) -> Vector:
        r"""$$ P(F_{df, n - p} > F) $$"""
        return inference.f_p(self.anova2_f, self.anova2_df, self.df_resid)

    @cached_property
    def anova3_ss(self) -> Vector:
        r"""$$ SS = SSE(\text{all but this term}) - SSE $$"""
        return anova.extra_sum_of_squares(self.type3.sse_without, self.type3.sse_with)

    @cached_property
    def anova3_df(self) -> Vector:
        r"""X₁ and X₀ are the model matrices with the term and without it.

        $$ df = \operatorname{rank} X_1 - \operatorname{rank} X_0 $$
        """
        return ols.degrees_of_freedom(self.type3.rank_with, self.type3.rank_without)

    @cached_property
    def anova3_f(self) -> Vector:
        return anova.f_ratio(self.anova3_ss, self.anova3_df, self.mask_if_perfect(self.mse))

    @cached_property
    def anova3_pvalue(self) -> Vector:
        r"""$$ P(F_{df, n - p} > F) $$"""
        return inference.f_p(self.anova3_f, self.anova3_df, self.df_resid)

    # The model against the one without its last term.

    @cached_property
    def restricted(self) -> Submodel:
        """The model without its last term."""
        return self.submodels.fit(range(len(self.terms) - 1))

    @cached_property
    def restricted_loglik(self) -> Scalar:
        return estimation.profile_log_likelihood(self.restricted.sse, self.n, self.log_det)

    @cached_property
    def nested_df(self) -> int:
        return self.p - self.restricted.rank

    @cached_property
    def nested_ss(self) -> Scalar:
        r"""SSE₀ belongs to the model without the last term.

        $$ SS = SSE_0 - SSE $$
        """
        return anova.extra_sum_of_squares(self.restricted.sse, self.sse)

    @cached_property
    def nested_f(self) -> Scalar:
        r"""The last term adds j to the rank of X.

        $$ F = \frac{(SSE_0 - SSE) / j}{s^2} $$
        """
        return anova.f_ratio(self.nested_ss, self.nested_df, self.mask_if_perfect(self.mse))

    @cached_property
    def nested_f_pvalue(self) -> Scalar:
        r"""$$ P(F_{j, n - p} > F) $$"""
        return inference.f_p(self.nested_f, self.nested_df, self.df_resid)

    @cached_property
    def nested_lr(self) -> Scalar:
        r"""ℓ₀ is the greatest log-likelihood without the last term.

        $$ 2(\ell - \ell_0) $$
        """
        return anova.likelihood_ratio(self.restricted_loglik, self.loglik)

    @cached_property
    def nested_lr_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_j > 2(\ell - \ell_0)) $$"""
        return inference.chi2_p(self.nested_lr, self.nested_df)

    # A Wald test of each term, which goes with any type of covariance.

    @cached_property
    def term_rows(self) -> list[Matrix]:
        """For each term, the hypothesis that its kept columns have coefficients of 0."""
        rows = linalg.identity(self.p, self.y)
        return [rows[np.isin(self.columns.kept, term.columns)] for term in self.terms]

    @cached_property
    def terms_wald(self) -> Vector:
        return np.array([self.compute_wald(rows) for rows in self.term_rows])

    @cached_property
    def terms_restrictions(self) -> Vector:
        return np.array([max(len(rows), 1) for rows in self.term_rows])

    @cached_property
    def terms_f(self) -> Vector:
        return inference.wald_f(self.terms_wald, self.terms_restrictions)

    @cached_property
    def terms_stat(self) -> Vector:
        r"""W tests that the term's j coefficients are all zero.

        $$ F = W / j $$
        """
        return self.terms_f if self.use_t else self.terms_wald

    @cached_property
    def terms_pvalue(self) -> Vector:
        r"""$$ P(F_{j, n - p} > F) $$"""
        return inference.f_p(self.terms_f, self.terms_restrictions, self.df_t)

    @cached_property
    def untestable_terms(self) -> Vector:
        """The terms whose covariance is singular. With dependent columns, all of them if that of b is."""
        singular = np.isnan(self.terms_wald)
        return singular if self.columns.full_rank else singular | np.isnan(self.compute_wald(np.eye(self.p)))

    @cached_property
    def terms_df(self) -> Vector:
        r"""X₁ and X₀ are the model matrices with the term and without it.

        $$ j = \operatorname{rank} X_1 - \operatorname{rank} X_0 $$
        """
        # At full rank, no refit is needed to tell the rank without a term.
        without = self.p - self.terms_restrictions if self.columns.full_rank else self.type3.rank_without
        df = ols.degrees_of_freedom(self.p, without)
        return np.where(self.untestable_terms & (df > 0), np.nan, df)

    # The three tables again, as Wald tests under the fit's own covariance. They need full rank.

    @cached_property
    def tested_terms(self) -> list[int]:
        """All but the intercept."""
        return [t for t, term in enumerate(self.terms) if term.variables]

    @cached_property
    def anova1_robust_f(self) -> Vector:
        r"""W tests that the j entries of Q'y which the term adds are zero. Their covariance is taken from
        RCR', where X = QR and C is the robust covariance of b.

        $$ F = W / j $$
        """
        walds = np.array([self.compute_wald(self.term_rows[t] @ self.R) for t in self.tested_terms])
        return inference.wald_f(walds, self.terms_restrictions[self.tested_terms])

    def compute_type2_wald(self, t: int) -> Scalar:
        """Return what term `t` adds to the Wald statistic of the terms that contain it."""
        own, pairs = self.terms[t].variables, zip(self.terms, self.term_rows, strict=True)
        wider = [rows for term, rows in pairs if own < term.variables]
        together = self.compute_wald(np.vstack([*wider, self.term_rows[t]]))
        return together - self.compute_wald(np.vstack(wider)) if wider else together

    @cached_property
    def anova2_robust_f(self) -> Vector:
        r"""$$ F = (W_{\text{the term and those that contain it}} - W_{\text{those alone}}) / j $$"""
        walds = np.array([self.compute_type2_wald(t) for t in self.tested_terms])
        return inference.wald_f(walds, self.terms_restrictions[self.tested_terms])

    @cached_property
    def anova3_robust_f(self) -> Vector:
        r"""W tests that the term's j coefficients are all zero.

        $$ F = W / j $$
        """
        return self.terms_f

    @cached_property
    def anova1_robust_pvalue(self) -> Vector:
        r"""$$ P(F_{j, n - p} > F) $$"""
        return inference.f_p(self.anova1_robust_f, self.terms_restrictions[self.tested_terms], self.df_f)

    @cached_property
    def anova2_robust_pvalue(self) -> Vector:
        r"""$$ P(F_{j, n - p} > F) $$"""
        return inference.f_p(self.anova2_robust_f, self.terms_restrictions[self.tested_terms], self.df_f)

    @cached_property
    def anova3_robust_pvalue(self) -> Vector:
        r"""$$ P(F_{j, n - p} > F) $$"""
        return inference.f_p(self.anova3_robust_f, self.terms_restrictions, self.df_f)
