"""Decide whether an observed post-estimation call is checked, and make its record."""

import inspect
import sys
from collections.abc import Hashable
from functools import partial

from parity_tests.audit import calls, check
from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.audit.calls.specification import InvalidCallError, UserCall
from parity_tests.audit.check.results.model import require_supported_kind
from parity_tests.audit.watch.fit_states import FitState, FitStates, compute_checksum, get_inner_results
from parity_tests.audit.watch.observer import Call
from parity_tests.audit.watch.records import FitRecord
from parity_tests.audit.watch.sampling import Sampler
from parity_tests.core.model import InputError
from parity_tests.core.suppression import suppress_warnings

MAX_ARGUMENT_LENGTH = 60  # of an argument that is shown in a message


def evaluate_call(call: Call, sampler: Sampler, states: FitStates) -> FitRecord | None:
    """Return None if the call is on a wrong fit, or on the result of a call that was not verified."""
    function_id = f"{call.module_name}.{call.qualified_name}"
    if function_id not in calls.SPECIFIERS:
        return FitRecord(call.call_site, "unsupported", f"{call.display_name} is not supported.")
    source = None
    if function_id in calls.RESULT_METHOD_IDS and not (
        source := states.specifications.get(call.first_argument)
    ):
        return None
    fit_states = find_fit_states(call, states)
    if any(state.report and not state.report.passed for state in fit_states):
        return None
    signature = get_signature(call, fit_states)
    if not sampler.select_call(signature) and not any(state.has_risk for state in fit_states):
        return FitRecord(call.call_site, "skipped")

    user_call = UserCall(
        call.function_name, call.arguments, call.return_value, partial(load_fit, states), source, call.design
    )
    description = format_call(call)
    with suppress_warnings():
        try:
            specification = calls.SPECIFIERS[function_id](user_call)
            verdict = calls.check_call(specification, call.return_value, description)
        except InvalidCallError as error:
            return FitRecord(call.call_site, "wrong", f"{description} is wrong: {error}.")
        except InputError as error:
            return FitRecord(call.call_site, "unsupported", f"{description}: {error}.")
    if verdict.status in ("wrong", "minor"):
        sampler.unreliable_signatures.add(signature)
    if specification.rows is not None and verdict.status != "wrong":
        states.specifications[call.return_value] = specification
    return FitRecord(call.call_site, verdict.status, verdict.message, verdict.warnings)


def find_fit_states(call: Call, states: FitStates) -> list[FitState]:
    values = [*call.arguments.values(), *call.arguments.get("args", ())]
    if call.qualified_name.startswith("OLSInfluence."):
        values.append(call.first_argument.results)
    return [state for value in values if (state := states.find(value))]


def get_signature(call: Call, fit_states: list[FitState]) -> Hashable:
    """Return the fits' signatures and the call's options, without its data."""
    options = [
        (name, value if isinstance(value, bool | None) or name in ("typ", "robust") else type(value))
        for name, value in get_named_arguments(call).items()
    ]
    return tuple(state.signature for state in fit_states), repr(options)


def get_named_arguments(call: Call) -> dict[str, object]:
    return call.arguments | call.arguments.get("kwargs", {})


def load_fit(states: FitStates, results: object) -> CheckedFit:
    """Return the reference for `results`. Check that fit first, unless it was checked as it now is."""
    try:
        require_supported_kind(results)
    except InputError as error:
        raise InputError(
            f"lmparity does not cover its fit, a {type(get_inner_results(results)).__name__}"
        ) from error
    state = states.find(results)
    is_modified = state is not None and state.checksum != compute_checksum(get_inner_results(results))
    if state is None or is_modified:
        state = FitState(None)
    if state.report is None:
        report = check.check_fit(*check.read_results(results))
        if is_modified and not report.passed:
            raise InputError("the data or the results were modified after the fit")
        state.report = report
    if not state.report.passed:
        raise InvalidCallError(f"in its fit, {state.report.failures[0].clause}")
    state.fit = state.fit or CheckedFit.from_report(state.report)
    return state.fit


def format_call(call: Call) -> str:
    """Return the call with its short arguments that are not defaults, as in `anova_lm(typ=2)`."""
    owner = type(call.first_argument) if "self" in call.arguments else sys.modules[call.module_name]
    function = inspect.getattr_static(owner, call.function_name, None)
    is_method = "self" in call.arguments and "OLSInfluence" not in call.qualified_name
    name = call.function_name if is_method else call.display_name
    if not inspect.isfunction(function):
        return name
    parameters = inspect.signature(function).parameters
    arguments = []
    for key, value in get_named_arguments(call).items():
        if not isinstance(value, str | int | float) or len(repr(value)) > MAX_ARGUMENT_LENGTH:
            continue
        if key not in parameters or value != parameters[key].default:
            arguments.append(repr(value) if key in ("r_matrix", "term_name") else f"{key}={value!r}")
    return f"{name}({', '.join(arguments)})"
