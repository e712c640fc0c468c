"""The linear model and the linear mixed model, from scratch, on numpy and scipy.

    fit = fit_linear(X, y, cov_type="HC3")
    fit.coef, fit.se, fit.pvalue

    from reference_impl.mixed import Term

    intercepts = Term(groups, np.ones((len(y), 1)))
    fit_mixed(X, y, [intercepts]).se  # a random intercept for each group, by REML

Start with `linear/`, which puts the formulas together, and follow any name to its definition. The formulas
are in algebra, design, ols, estimation, inference, prediction, robust, anova, influence, diagnostics and
specification_tests. Each is one function, whose docstring holds the equation. `linalg` has the factorisations
and survival functions.

For mixed models, start with `mixed/model.py`, and go on to `mixed/dense.py`.
"""

from .linear import LinearFit, fit_linear
from .mixed.fitting import fit_mixed
from .mixed.model import MixedFit

__all__ = ["LinearFit", "MixedFit", "fit_linear", "fit_mixed"]
