"""Checks one fit of the user's. docs/check.md has the rules.

`origin` and `results` read the fit, and `validity` rejects invalid data. `FitCheck` then applies the strict
rule or the default one (`material`, `optimiser`, `caveats`, `grading`). `Report` adds the `causes`,
`workarounds`, `remarks` and `outcomes`.
"""

from dataclasses import replace

import numpy as np

from parity_tests.audit.check import validity
from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.audit.check.origin import Origin, read_results
from parity_tests.audit.check.report import Report
from parity_tests.core.model import Case, InputError, SubjectValues
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.overrides import Overrides, compute_original
from parity_tests.harness.comparison.reference import Reference, make_reference
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.subjects.base import Subject
from reference_impl import LinearFit
from reference_impl.mixed import Unfittable

__all__ = ["Origin", "Report", "check_fit", "read_results"]

MAGNITUDE_RANGE = (1e-60, 1e60)  # of a column, beyond which fourth powers leave float64


class DegenerateModelError(InputError):
    """The model has no valid fit on these data, as opposed to one that lmparity does not cover."""


class UnidentifiedModelError(DegenerateModelError):
    """The data cannot identify the variances of a mixed model."""


def check_fit(
    case: Case,
    subject: Subject,
    origin: Origin,
    only: str | None = None,
    exact: bool = False,
    strict: bool = False,
) -> Report:
    """Only statsmodels prints a summary, so a check of any other subject is strict."""
    if exact and not oracle.is_within_limits(case):
        raise InputError(f"--exact is limited to {oracle.LIMITS}")
    with suppress_warnings():
        if findings := tuple(validity.find_invalid_inputs(case, origin)):
            return report_invalid_fit(case, subject, origin, findings)
        try:
            reference = fit_reference(case)
        except UnidentifiedModelError as error:
            finding = validity.describe_unidentified_model(case, str(error))
            return report_invalid_fit(case, subject, origin, (finding,))
        except DegenerateModelError as error:
            if origin.model is None:  # a table and a formula are input, and there is no fit to fail
                raise
            return report_invalid_fit(case, subject, origin, (Finding(str(error)),))
        if origin.df_resid is not None:
            reference = override_df_resid(reference, origin.df_resid)
        if only is not None and not any(map(reference.applies, select_quantities(only).values())):
            raise InputError(f"no quantity that matches {only!r} applies to this model")
        if missing := sorted(find_features(reference) - subject.features - {"large", "column_major"}):
            subject = replace_with_unsupported(subject, f"it does not support {', '.join(missing)}")
        strict = strict or subject.library != "statsmodels"
        fit_check = FitCheck(CaseEvaluation(subject, case, reference), reference, only, exact, strict)
        return Report(fit_check, origin, fit_check.failures, fit_check.caveats, origin.notes)


def report_invalid_fit(case: Case, subject: Subject, origin: Origin, findings: tuple[Finding, ...]) -> Report:
    """Return a failing report for which neither the subject nor the reference is evaluated."""
    subject = replace_with_unsupported(subject, findings[0].clause)
    reference = make_reference(case)
    fit_check = FitCheck(CaseEvaluation(subject, case, reference), reference)
    return Report(fit_check, origin, findings, (), has_reference=False)


def override_df_resid(reference: Reference, df_resid: float) -> Reference:
    """Return the reference with the user's `df_resid`, which statsmodels also uses in HC1's factor."""
    overrides: Overrides[LinearFit] = {LinearFit.df_resid: lambda fit: df_resid}
    if reference.case.cov_type == "HC1":
        overrides = {
            **overrides,
            LinearFit.basis_cov: lambda fit: (
                compute_original(fit, LinearFit.basis_cov) * (fit.n - fit.p) / df_resid
            ),
        }
    return reference.with_overrides("custom df_resid", overrides)


def replace_with_unsupported(subject: Subject, reason: str) -> Subject:
    """Return a subject of the same name that rejects every case with `reason`."""

    def reject_case(case: Case) -> SubjectValues:
        raise subject.unsupported_error(reason)

    return replace(subject, read=reject_case)


def fit_reference(case: Case) -> Reference:
    """Return the reference for `case`. Raise InputError if it cannot be fitted."""
    low, high = MAGNITUDE_RANGE
    magnitudes = np.maximum(case.X.max(axis=0).astype(float), -case.X.min(axis=0).astype(float))
    for name, magnitude in zip(
        ("the response", *case.names), (np.abs(case.y).max(), *magnitudes), strict=True
    ):
        if magnitude and not low <= magnitude <= high:
            raise InputError(
                f"{name!r} reaches {magnitude:.3g}; rescale it to lie between {low:g} and {high:g}"
            )
    reference = make_reference(case)
    fit = reference.fit
    if not fit.p or (case.random and fit.p == fit.n):
        raise DegenerateModelError(
            f"there is nothing to estimate, or no degrees of freedom: {fit.n} rows, and rank {fit.p}"
        )
    if case.clusters is not None and not fit.covariance.panel and min(fit.cluster_counts) < 2:
        raise DegenerateModelError("only one cluster has rows of positive weight; at least two are needed")
    try:
        if case.random and not case.scope.fixed_ratios:
            _ = fit.best
    except Unfittable as error:
        if validity.is_identification_error(error):
            raise UnidentifiedModelError(str(error)) from error
        if validity.is_perfect_fit_error(error):
            raise DegenerateModelError(str(error)) from error
        raise InputError(str(error)) from error
    return reference
