"""Inference from the reference fit of a check: the methods of `Result` that docs/inference.md describes.

`model_frame` recovers the variables of the formula. `terms` and `marginal_means` turn them into rows over the
coefficients, which an estimator from `estimators` tests. `estimates` and `random_effects` label the results.
"""
