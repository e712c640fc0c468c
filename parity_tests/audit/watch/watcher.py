"""Check or screen each fit and call as it is returned, before the user's code can change its data."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from weakref import WeakValueDictionary

from parity_tests.audit.watch.fit_states import FitState, FitStates, get_inner_results
from parity_tests.audit.watch.observer import Call
from parity_tests.audit.watch.records import CallSite, FitRecord
from parity_tests.audit.watch.sampling import Sampler
from parity_tests.audit.watch.selection import Kind
from parity_tests.audit.watch.signals import defer_signal_handlers

SUPPORTED_MODULES = ("statsmodels.regression.linear_model", "statsmodels.regression.mixed_linear_model")

# One check runs at a time. A fork waits for it, so that the child inherits none of its locks.
_CHECK_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_CHECK_LOCK.acquire, after_in_parent=_CHECK_LOCK.release, after_in_child=_CHECK_LOCK.release
    )


def check_fit(call: Call, state: FitState) -> FitRecord:
    # Imported here, and not with `lazy`, so that importing numpy is left to the user's code.
    from parity_tests.audit import check
    from parity_tests.core.model import InputError
    from parity_tests.core.suppression import suppress_warnings

    with suppress_warnings():
        try:
            report = state.report = check.check_fit(*check.read_results(call.return_value))
        except InputError as error:
            return FitRecord(call.call_site, "unsupported", f"{call.display_name}: {error}")
        headline = "" if report.passed else report.headline  # the warnings describe a minor error
        warnings = dict.fromkeys([*report.warnings, *report.remarks] if report.passed else [])
        return FitRecord(call.call_site, report.grade, headline, tuple(warnings))


class Watcher:
    """A listener for `observer`, which passes a record of each fit and call to `emit_record`."""

    def __init__(self, emit_record: Callable[[FitRecord], None]) -> None:
        self.emit_record = emit_record
        self.samplers: defaultdict[tuple[CallSite, str], Sampler] = defaultdict(Sampler)
        self.fit_states = FitStates()
        # Each wrong results object and each report on one, by the fit's id and the object's own id().
        self.wrong_fit_objects: WeakValueDictionary[tuple[str, int], object] = WeakValueDictionary()

    def __call__(self, call: Call) -> None:
        with defer_signal_handlers(), _CHECK_LOCK:
            if call.kind is Kind.LMPARITY and call.function_name == "check":
                if fit_id := self.find_fit_id(call.first_argument):
                    self.register_wrong_fit(fit_id, call.return_value)
            elif record := self.create_record(call):
                self.emit_record(record)

    def create_record(self, call: Call) -> FitRecord | None:
        """Return None for a call on an object that has already been reported as wrong or as not checked."""
        call_name = "" if call.kind in (Kind.FIT, Kind.LMPARITY) else call.display_name
        sampler = self.samplers[call.call_site, call_name]
        sampler.call_count += 1
        try:
            record = self.evaluate_call(call, sampler) if call_name else self.evaluate_fit(call, sampler)
        except Exception as error:  # a bug in lmparity must not terminate the user's program
            message = f"{type(error).__name__}: {error}"
            record = FitRecord(call.call_site, "error", f"{call_name}: {message}" if call_name else message)
        if record is None:
            return None
        if record.status == "wrong" and not call_name:
            record = record._replace(fit_id=os.urandom(16).hex())
            self.register_wrong_fit(record.fit_id, call.return_value)
        if call.kind is Kind.LMPARITY:
            record = record._replace(replaced_id=self.find_fit_id(call.first_argument))
        return record._replace(number=sampler.call_count, call_name=call_name)

    def evaluate_call(self, call: Call, sampler: Sampler) -> FitRecord | None:
        from parity_tests.audit.watch import post_estimation

        return post_estimation.evaluate_call(call, sampler, self.fit_states)

    def evaluate_fit(self, call: Call, sampler: Sampler) -> FitRecord:
        if call.kind is Kind.LMPARITY:
            return check_fit(call, self.fit_states.register(call.return_value))
        if call.module_name not in SUPPORTED_MODULES or call.function_name == "fit_regularized":
            return FitRecord(call.call_site, "unsupported", f"{call.display_name} is not supported.")

        import numpy as np

        from parity_tests.audit.watch import screening

        results = get_inner_results(call.return_value)
        with np.errstate(all="ignore"):
            signature, risk = screening.get_signature(results), screening.find_risk(results)
        state = self.fit_states.register(results, signature, has_risk=risk is not None)
        is_selected = sampler.select_call(signature)
        if not is_selected and risk is None:
            return FitRecord(call.call_site, "screened")
        record = check_fit(call, state)
        if risk is None and record.status != "correct":
            sampler.unreliable_signatures.add(signature)
        return record

    def register_wrong_fit(self, fit_id: str, results_or_report: object) -> None:
        self.wrong_fit_objects[fit_id, id(results_or_report)] = results_or_report

    def find_fit_id(self, results_or_report: object) -> str:
        """Return the id of the wrong fit that this object is or reports on, or "" if there is none."""
        items = self.wrong_fit_objects.items()
        return next((fit_id for (fit_id, _), value in items if value is results_or_report), "")
