"""scikit-learn's LinearRegression, as its users call it."""

import numpy as np
from sklearn.linear_model import LinearRegression

from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.subjects.base import Subject


def read(case: Case) -> SubjectValues:
    has_intercept = case.has_constant and bool((case.X[:, 0] == 1).all()) and case.X.shape[1] > 1
    X = case.X[:, 1:] if has_intercept else case.X
    fit = LinearRegression(fit_intercept=has_intercept).fit(X, case.y, case.weights)
    values = {
        "lm.coef": np.append(fit.intercept_, fit.coef_) if has_intercept else fit.coef_,
        "lm.fitted": lambda: fit.predict(X),
    }
    if has_intercept:  # its R² is always about the mean
        values["lm.r2"] = lambda: fit.score(X, case.y, case.weights)
    return values


SUBJECT = Subject(read, "sklearn", frozenset({"weights", "zero_weights"}), library="scikit-learn")
