"""The linear model y = Xβ + ε: the formulas of the other modules, put together by topic.

Each file holds one class of cached properties. To see how a number is computed, read its property, and then
those that it names. No class overrides a property of another, so each name has one definition.

    least_squares          the arguments, coefficients, residuals and R²; start here
    covariance             standard errors of each type: se, cov, basis_cov, robust.hc3
    hypothesis_tests       t tests, intervals, Wald tests and the overall F
    predictions            intervals for means and new responses
    anova_tables           sums of squares of types I to III, and nested models
    likelihood             the log-likelihood, AIC and BIC
    influence_measures     studentised residuals, Cook's distance and the like
    diagnostic_statistics  tests of the residuals, and the conditioning of X
    residual_tests         Breusch-Pagan, RESET and other tests of the model's specification
    fitting                `LinearFit`, which inherits all of these, and `fit_linear`
"""

from reference_impl.linear.fitting import LinearFit, fit_linear

__all__ = ["LinearFit", "fit_linear"]
