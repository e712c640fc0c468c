"""`bse_re`, `random_effects` and `random_effects_cov` of a MixedLM fit."""

from operator import attrgetter
from typing import Any

import numpy as np

from parity_tests.audit.calls.specification import Output, Specification, UserCall, Workaround
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities import MIXED
from parity_tests.harness.quantities.labels import list_variance_labels
from parity_tests.harness.subjects.statsmodels.mixed import LAYOUT_CONVERTERS, MixedSession
from reference_impl.mixed.model import flatten

# The name in a message, and the quantity's id.
ATTRIBUTES = {
    "bse_re": ("the standard error", "lmm.G_se"),
    "random_effects": ("the random effect", "lmm.blups"),
    "random_effects_cov": ("the conditional covariance", "lmm.blup_cov"),
}


def specify_mixed_attribute(call: UserCall) -> Specification:
    results, (name, quantity_id) = call.arguments["self"], ATTRIBUTES[call.name]
    fit, quantity = call.load_fit(results), MIXED[quantity_id]
    if not fit.reference.applies(quantity):
        raise InputError("it is not covered with the options or the size of this fit")
    session = MixedSession(results, fit.case, {})

    def read(value: Any) -> Array:
        arrays: Any = LAYOUT_CONVERTERS[quantity_id](session, value)
        return flatten(arrays)

    output = Output(
        name, read, attrgetter(quantity_id.removeprefix("lmm.")), quantity.comparator, quantity_id
    )
    if call.name == "random_effects":
        labels = [
            f"{effect} for {term.name} {code + 1}"
            for term in fit.case.random
            for code in np.unique(term.groups)
            for effect in term.names
        ]
        return Specification(fit, [output._replace(labels=labels)])
    if call.name == "random_effects_cov":
        return Specification(fit, [output])
    report, labels = fit.report, [label for label, is_lower in list_variance_labels(fit.case) if is_lower]
    assert report
    advice = f'Take parity_tests.check(results).reference("{quantity_id}").'
    return Specification(
        fit, [output._replace(labels=labels)], [Workaround(advice, lambda: report.reference(quantity_id))]
    )
