"""Changes to the data or the call that may correct a fit. One is offered only after it has passed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.audit.check.origin import Origin
from parity_tests.audit.check.untestable import divides_by_zero
from parity_tests.core.model import Array, Case
from parity_tests.harness.comparison.reference import make_reference

MAX_MEAN_IN_SD = 10  # standard deviations from zero, beyond which a column is worth centring
TO_FLOATS = "convert the data with astype(float)"
MAX_MAGNITUDE_EXPONENT = 3  # powers of ten from 1, beyond which it is worth rescaling


class Workaround(NamedTuple):
    advice: str  # a sentence
    code: str = ""  # a call to paste


type Change = tuple[str, Case] | None  # the advice and the changed case, or None if it does not apply


def find_workaround(
    case: Case, origin: Origin, passes: Callable[[Case], bool], suggested: Sequence[tuple[str, Case]] = ()
) -> Workaround | None:
    """Return the first change that passes alone, or else the shortest sequence of changes that passes."""
    case = replace(case.as_arrays(), name="workaround")
    steps: list[str] = []
    if origin.ignored_weights is not None:  # which the case has
        steps = ["fit by wls in place of ols, with the same weights"]
    elif origin.has_truncated_sigma:
        steps = ["drop the incomplete rows from the data and from sigma yourself, before you call GLS"]
    elif np.any(getattr(origin.model, "offset", 0)):
        steps = ["subtract the offset from the response, and leave out offset="]
    elif origin.kind == "GLSAR":  # whose case holds the filtered rows, and not the user's
        return None
    elif origin.model is not None and bool in (origin.model.exog.dtype, origin.model.endog.dtype):
        steps = [TO_FLOATS]  # as the case already has them
    if (steps or origin.model is not None) and passes(case):
        return _combine_steps(steps or ["build the model from arrays and fit it afresh"])
    for change in CHANGES:
        if (applied := change(case)) and passes(applied[1]):
            return _combine_steps([*steps, applied[0]])
    for advice, changed in suggested:
        if not steps and passes(replace(changed, name=case.name)):
            return Workaround(advice)
    change_count = 0
    for change in CHANGES:
        if applied := change(case):
            steps, case, change_count = [*steps, applied[0]], applied[1], change_count + 1
            if change_count > 1 and passes(case):
                return _combine_steps(steps)
    return None


def _combine_steps(steps: list[str]) -> Workaround:
    text = ", then ".join(steps)
    return Workaround(f"{text[0].upper()}{text[1:]}.")


def drop_zero_weights(case: Case) -> Change:
    if case.weights is None or case.weights.all():
        return None
    return "delete the rows of weight zero", case.with_rows(np.flatnonzero(case.weights))


def convert_to_float64(case: Case) -> Change:
    if case.X.dtype == case.y.dtype == float:
        return None
    doubles = replace(case, X=case.X.astype(float), y=case.y.astype(float))
    return TO_FLOATS, doubles


def use_default_method(case: Case) -> Change:
    return (
        ('leave out method="qr"', case.with_invocation(method=None))
        if case.invocation.method == "qr"
        else None
    )


def drop_leverage_one(case: Case) -> Change:
    if case.cov_type not in ("HC2", "HC3") or not divides_by_zero(fit := make_reference(case).fit):
        return None
    if fit.saturated.all():
        return None
    if not (change := drop_dependent_columns(case.with_rows(np.flatnonzero(~fit.saturated)))):
        return None
    advice, changed = change
    rows = formatting.format_row_numbers(fit.saturated)
    return f"leave out {rows} (counting the rows used from 1), and {advice}", changed


def drop_dependent_columns(case: Case) -> Change:
    columns = make_reference(case).fit.columns
    if not (dropped := [case.names[j] for j in columns.dropped]):
        return None
    noun = "columns" if len(dropped) > 1 else "column"
    return f"drop the {noun} {formatting.format_list(dropped)}", select_columns(case, columns.kept)


def select_columns(case: Case, kept: list[int]) -> Case:
    terms = [
        replace(term, columns=tuple(kept.index(j) for j in term.columns if j in kept)) for term in case.terms
    ]
    return replace(
        case.with_columns(lambda rows: rows[:, kept]),
        names=tuple(case.names[j] for j in kept),
        has_constant=bool((np.ptp(case.X[:, kept].astype(float), axis=0) == 0).any()),
        terms=tuple(term for term in terms if term.columns),
        trial_coef=None if case.trial_coef is None else case.trial_coef[kept],
    )


def centre_columns(case: Case) -> Change:
    """Shift the columns that lie far from zero, and recompute the powers and products that contain them."""
    if not case.has_constant:
        return None
    X, offsets = case.X.astype(float), dict[int, float]()
    centred = X.copy()
    for j, column in enumerate(X.T):
        if pair := next(_find_factor_pairs(X, j, list(offsets)), None):
            centred[:, j] = centred[:, pair[0]] * centred[:, pair[1]]
        elif abs(column.mean()) > MAX_MEAN_IN_SD * column.std() and np.ptp(column):
            offsets[j] = float(np.round(column.mean(), -int(np.floor(np.log10(column.std())))))
            centred[:, j] = column - offsets[j]
    if not offsets:
        return None
    shifts = formatting.format_list(
        [f"{offset:.15g} from {case.names[j]}" for j, offset in offsets.items()], len(offsets)
    )
    has_products = (centred != X).any(axis=0).sum() > len(offsets)
    suffix = " before you form powers or products" if has_products else ""
    return f"subtract {shifts}{suffix}", replace(case, X=centred)


def _find_factor_pairs(X: Array, j: int, shifted: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of earlier columns whose product is column `j`, with the first in `shifted`."""
    for a in shifted:
        for b in range(j):
            if all(np.allclose(A[:, a] * A[:, b], A[:, j], rtol=1e-12, atol=0) for A in (X[:10], X)):
                yield a, b


def rescale_columns(case: Case) -> Change:
    magnitudes = np.sqrt((case.X.astype(float) ** 2).mean(axis=0))
    powers = np.round(np.log10(np.where(magnitudes > 0, magnitudes, 1)))
    powers[np.abs(powers) <= MAX_MAGNITUDE_EXPONENT] = 0
    if not powers.any():
        return None
    parts = [f"{case.names[j]} by 1e{powers[j]:.0f}" for j in np.flatnonzero(powers)]
    return f"divide {formatting.format_list(parts, len(parts))}", replace(case, X=case.X / 10**powers)


CHANGES = (
    *(drop_zero_weights, convert_to_float64, use_default_method),
    *(drop_leverage_one, drop_dependent_columns, centre_columns, rescale_columns),
)
