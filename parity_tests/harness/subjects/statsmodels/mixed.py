"""The calls that give each quantity of a MixedLM fit. They are printed as those of `linear` are."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parity_tests.core.model import Array, Case, SubjectValues
from parity_tests.harness.subjects.base import ACCESSORS_KEY
from parity_tests.harness.subjects.statsmodels import inputs, mixed_fit, mixed_layout
from parity_tests.harness.subjects.statsmodels.inputs import require_field
from parity_tests.harness.subjects.statsmodels.session import (
    Calls,
    Converters,
    Session,
    bind_calls,
    select_coefficients,
    select_rows,
)
from parity_tests.harness.subjects.statsmodels.summary import Summary, parse_mixed_summary

SAME_FIT_ATOL = 1e-9  # two fits whose log-likelihoods are this close are assumed to have taken the same path


class MixedSession(Session):
    @cached_property
    def model(self) -> Any:
        return self.fit.model

    @cached_property
    def cov(self) -> Array:
        """The covariance of the fixed effects with the variances taken as known, as in lme4."""
        return np.linalg.inv(-self.model.hessian(self.fit.params_object)[0][: self.fit.k_fe, : self.fit.k_fe])

    @cached_property
    def contrast(self) -> Any:
        return self.fit.t_test(self.case.R)

    @cached_property
    def padded_R(self) -> Array:
        """The hypothesis on the fixed effects, with a zero column for each variance parameter."""
        return np.pad(np.asarray(self.case.R), [(0, 0), (0, self.fit.k_re2 + self.fit.k_vc)])

    @cached_property
    def wald(self) -> Any:
        return self.fit.wald_test((self.padded_R, self.case.q), scalar=True)

    @cached_property
    def packed_trial(self) -> Array:
        """`case.trial_factors` as the parameter vector of MixedLM's optimiser."""
        factors = [require_field(self.case.trial_factors)[t] for t in mixed_fit.get_term_order(self.case)]
        return np.concatenate([L[np.tril_indices(len(L))] for L in factors])

    @property
    def trial(self) -> Any:
        """The trial values as `MixedLMParams`. It is not cached, since MixedLM may write to it."""
        ratios = [L @ L.T for L in require_field(self.case.trial_factors)]
        return mixed_fit.build_parameters(self.model, self.case, ratios, self.case.trial_coef)

    @cached_property
    def profiled_coef(self) -> Array:
        return self.model.get_fe_params(self.trial.cov_re, self.trial.vcomp)[0]

    @cached_property
    def summary(self) -> Summary:
        return parse_mixed_summary(
            inputs.copy_results(self.fit).summary(**self.alpha_option), self.case.alpha
        )

    @cached_property
    def instrumented_model(self) -> Any:
        """The instrumented model of a gradient-based fit: this one, or a refit that ends where the user's did."""
        if hasattr(self.model, "crossed_zero"):
            return self.model if self.case.invocation.method not in ("powell", "nm") else None
        for method in (None, "lbfgs", "bfgs", "cg"):
            try:
                refit = mixed_fit.fit_model(self.case.with_invocation(method=method))
            except np.linalg.LinAlgError:  # the user's fit returned, so it did not use this method
                continue
            if abs(refit.llf - self.fit.llf) < SAME_FIT_ATOL:
                return refit.model
        return None


CALLS: Calls[MixedSession] = {
    "lmm.G": lambda s: np.append(s.fit.cov_re, s.fit.vcomp),
    "lmm.variances": lambda s: s.fit.params_object.get_packed(use_sqrt=False) * s.fit.scale,
    "lmm.sigma2": lambda s: s.fit.scale,
    "lmm.nobs": lambda s: s.fit.nobs,
    "lmm.group_sizes": lambda s: pd.Series(s.model.groups).value_counts().agg(["count", "min", "max", "mean"]),
    "lmm.loglik": lambda s: s.fit.llf,
    "lmm.aic": lambda s: s.fit.aic,
    "lmm.bic": lambda s: s.fit.bic,
    "lmm.coef": lambda s: s.fit.fe_params,
    "lmm.cov": lambda s: s.cov,
    "lmm.se": lambda s: np.sqrt(np.diag(s.cov)),
    "lmm.blups": lambda s: s.fit.random_effects,
    "lmm.blup_cov": lambda s: s.fit.random_effects_cov,
    "lmm.fitted_marginal": lambda s: s.fit.predict(),
    "lmm.fitted": lambda s: s.fit.fittedvalues,
    "lmm.new_mean": lambda s: s.fit.predict(**s.new_rows),
    "lmm.resid": lambda s: s.fit.resid,
    "lmm.loglik_at": lambda s: s.model.loglike(s.packed_trial),
    "lmm.score_at": lambda s: s.model.score(s.packed_trial),
    "lmm.hessian_at": lambda s: s.model.hessian(np.append(s.profiled_coef, s.packed_trial))[0],
    "lmm.loglik_at_coef": lambda s: s.model.loglike(s.trial, profile_fe=False),
    "lmm.score_at_coef": lambda s: s.model.score(s.trial, profile_fe=False)[: s.fit.k_fe],
    "lmm.cov_joint": lambda s: np.asarray(s.fit.cov_params())[: s.fit.k_fe, : s.fit.k_fe],
    "lmm.se_joint": lambda s: s.fit.bse_fe,
    "lmm.z": lambda s: s.fit.tvalues[: s.fit.k_fe],
    "lmm.pvalue": lambda s: s.fit.pvalues[: s.fit.k_fe],
    "lmm.ci": lambda s: s.fit.conf_int(**s.alpha_option)[: s.fit.k_fe],
    "lmm.contrast": lambda s: s.contrast.effect,
    "lmm.contrast_se": lambda s: np.ravel(s.contrast.sd),
    "lmm.wald": lambda s: s.wald.statistic,
    "lmm.wald_pvalue": lambda s: s.wald.pvalue,
    "lmm.G_se": lambda s: s.fit.bse_re,
}  # fmt: skip

GROUP_SIZE_LABELS = ("No. Groups", "Min. group size", "Max. group size", "Mean group size")
SUMMARY_CALLS: Calls[MixedSession] = {
    "lmm.nobs": lambda s: s.summary.statistics["No. Observations"],
    "lmm.group_sizes": lambda s: [s.summary.statistics[label] for label in GROUP_SIZE_LABELS],
    "lmm.sigma2": lambda s: s.summary.statistics["Scale"],
    "lmm.loglik": lambda s: s.summary.statistics["Log-Likelihood"],
    "lmm.coef": lambda s: s.summary.get_column("Coef.", s.coefficient_labels),
    "lmm.se_joint": lambda s: s.summary.get_column("Std.Err.", s.coefficient_labels),
    "lmm.z": lambda s: s.summary.get_column("z", s.coefficient_labels),
    "lmm.pvalue": lambda s: s.summary.get_column("P>|z|", s.coefficient_labels),
    "lmm.ci": lambda s: s.summary.get_limits(s.coefficient_labels),
    "lmm.variances": lambda s: s.summary.get_column("Coef.", slice(s.fit.k_fe, None)),
    "lmm.G_se": lambda s: s.summary.get_column("Std.Err.", slice(s.fit.k_fe, None)),
}  # fmt: skip

# Read by the conditions of known defects.
DEFECT_EVIDENCE: Calls[MixedSession] = {
    "_by_gradient": lambda s: s.instrumented_model is not None,
    "_crossed_zero": lambda s: s.instrumented_model is not None and s.instrumented_model.crossed_zero,
    "_sparse": lambda s: any(issparse(M) for matrices in s.model.exog_vc.mats for M in matrices),
    "_components": lambda s: s.fit.k_vc,
    "_converged": lambda s: s.fit.converged,
}

LAYOUT_CONVERTERS: Converters[MixedSession] = {
    "lmm.G": mixed_layout.split_covariances,
    "lmm.hessian_at": mixed_layout.reorder_hessian,
    **dict.fromkeys(["lmm.variances", "lmm.score_at", "lmm.G_se"], mixed_layout.split_by_term),
    **dict.fromkeys(["lmm.blups", "lmm.blup_cov"], mixed_layout.split_group_values),
}
LABEL_CONVERTERS: Converters[MixedSession] = {
    **dict.fromkeys(["lmm.coef", "lmm.se_joint", "lmm.z", "lmm.pvalue", "lmm.ci"], select_coefficients),
    **dict.fromkeys(["lmm.fitted", "lmm.resid"], select_rows),
}


def select_calls(case: Case) -> Calls[MixedSession]:
    """Return the entries of `CALLS` that statsmodels supports on `case`."""
    calls = dict(CALLS)
    if case.reml:  # MixedLM returns NaN for both
        del calls["lmm.aic"], calls["lmm.bic"]
    return calls


def bind_values(results: Any, case: Case) -> SubjectValues:
    calls = select_calls(case)
    # MixedLM's groups may be no term of the model: crossed factors are passed to it as one group.
    if results.model.n_groups != min(term.groups.max() + 1 for term in case.random):
        del calls["lmm.group_sizes"]
    summary_calls = {id: call for id, call in SUMMARY_CALLS.items() if id in calls}

    session = MixedSession(results, case, inputs.get_alpha_option(case))
    converters = LAYOUT_CONVERTERS | LABEL_CONVERTERS if inputs.is_labelled(case) else LAYOUT_CONVERTERS
    accessors = {"summary()": bind_calls(session, summary_calls, LAYOUT_CONVERTERS)}
    return {**bind_calls(session, calls | DEFECT_EVIDENCE, converters), ACCESSORS_KEY: accessors}
