"""Refits MixedLM from starting values at the reference's optimum."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parity_tests.audit.check import patsy_formula
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.audit.check.optimiser import MAX_SHORTFALL
from parity_tests.audit.check.origin import Origin, make_results_subject, read_results
from parity_tests.audit.check.workarounds import Workaround
from parity_tests.core.model import Array, InputError
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError, call_subject
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.defects.statsmodels.mixed import CUTOFF
from parity_tests.harness.subjects.expressions import Call, Input, evaluate, format_code
from reference_impl import MixedFit
lazy from parity_tests.harness.subjects.statsmodels import SUBJECT, mixed_fit

if TYPE_CHECKING:
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMResults

# MixedLM needs a nonsingular G, so each of these in turn is added to starting variances on the boundary.
BOUNDARY_OFFSETS = (1e-7, 1e-9, 1e-5)
IMPORTED_NAMES = ("np", "smf")  # a workaround assumes that the user has imported these


class Refit(NamedTuple):
    options: dict[str, object]  # the optimiser's arguments of fit(), as expressions
    results: MixedLMResults
    fit_check: FitCheck


def generate_refits(original: FitCheck, origin: Origin) -> Iterator[Refit]:
    """Yield the fit by each call that may reach the optimum, simplest first. Skip a call that raises."""
    reference, case = original.reference, original.reference.case
    if case.scope.excluded:  # the fit has a penalty or fixed parameters, which these calls would omit
        return
    try:
        model = origin.model or call_subject(partial(mixed_fit.build_model, case), SUBJECT.unsupported_error)
    except SubjectError, UnsupportedCaseError:
        return
    for options in generate_fit_options(reference.fit, mixed_fit.get_term_order(case), model):
        call = mixed_fit.specify_fit(copy(model), case, **options)
        try:
            results = call_subject(partial(evaluate, call), SUBJECT.unsupported_error)
        except SubjectError:
            continue
        evaluation = CaseEvaluation(make_results_subject(results, case), case, reference)
        yield Refit(options, results, FitCheck(evaluation, reference, original.only, strict=original.strict))


def find_converged_refit(original: FitCheck, origin: Origin) -> Refit | None:
    """Return the first refit that passes, or else the first whose only errors are in its standard errors."""
    fallback = None
    for refit in generate_refits(FitCheck(original.evaluation, original.reference), origin):
        check = refit.fit_check.material
        if not check.failures:
            return refit
        if (
            not check.evaluation.failure
            and check.optimiser.has_converged
            and not any(check.find_mismatches())
        ):
            fallback = fallback or refit
    return fallback


def describe_refit(refit: Refit, origin: Origin) -> Workaround:
    """Return the call of `refit` as a workaround. For a table, the call builds the model too if it can."""
    code = format_code(
        mixed_fit.specify_fit(Input("model"), refit.fit_check.reference.case, **refit.options), IMPORTED_NAMES
    )
    if origin.table is None:
        return Workaround("Fit your model again by this call, or take result.refit().", code)
    if call := find_formula_call(refit, origin):
        return Workaround("Fit by this call, where data is your table.", format_code(call, IMPORTED_NAMES))
    return Workaround("Take result.refit() in Python, or fit the MixedLM of this model by this call.", code)


def find_formula_call(refit: Refit, origin: Origin) -> Call | None:
    """Return the `smf.mixedlm` call with the options of `refit`, if it reaches the optimum and passes."""
    reference, table = refit.fit_check.reference, origin.table
    if table is None or not patsy_formula.is_safe_formula(origin.response, table):
        return None
    if not (fixed_terms := patsy_formula.extract_fixed_terms(reference.case, table)):
        return None
    formula = f"{origin.response} ~ {fixed_terms}"
    options = {"missing": "drop"} if origin.dropped else {}
    try:
        model = mixed_fit.specify_formula_model(reference.case, formula, Input("data", table), **options)
        call = mixed_fit.specify_fit(model, reference.case, **refit.options)
        results = call_subject(partial(evaluate, call), SUBJECT.unsupported_error)
        case, subject, _ = read_results(results)
    except mixed_fit.StatsmodelsLimitError, SubjectError, InputError:
        return None
    if not abs(results.llf - reference.fit.optimum) <= MAX_SHORTFALL:
        return None
    refitted = make_reference(case)
    return None if FitCheck(CaseEvaluation(subject, case, refitted), refitted).failures else call


def generate_fit_options(fit: MixedFit, order: list[int], model: MixedLM) -> Iterator[dict[str, object]]:
    """Start at the optimum. MixedLM's optimisers can diverge from there, so also try zero iterations."""
    for offset in BOUNDARY_OFFSETS if fit.best.singular else (0,):
        start = np.concatenate(
            [pack_start_params(fit.factors[t], fit.terms[t].Z, offset, model.use_sqrt) for t in order]
        )
        for digits, options in ((6, {}), (15, {"method": "bfgs", "maxiter": 0})):
            rounded = [float(f"{x:.{digits}g}") for x in start]
            # MixedLM takes a plain list only if it has no variance components.
            start_params = Call(lambda values: np.array(values), rounded) if model.k_vc else rounded
            yield {"start_params": start_params, **options}
    yield {"method": "powell"}


def pack_start_params(L: Array, Z: Array, offset: float, use_sqrt: bool) -> Array:
    """Return one term's `start_params`: the lower triangle of G/σ², or of its root if `use_sqrt`."""
    padding = offset / (Z**2).mean(axis=0) + (2 * CUTOFF if offset else 0)
    root = np.linalg.qr(np.hstack([L, np.diag(np.sqrt(padding))]).T)[1].T
    root = root * np.sign(root.diagonal())
    return (root if use_sqrt else root @ root.T)[np.tril_indices(len(root))]
