"""Formats numbers and names for the sentences of a report."""

from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Array, Case, Quantity
from parity_tests.harness.quantities import labels

# The name of each number in a summary, by its id without the prefix.
ENTRY_NAMES = {
    "coef": "the coefficient of {}",
    "se": "the standard error of {}",
    "se_joint": "the standard error of {}",
    "t": "the test statistic of {}",
    "z": "the test statistic of {}",
    "pvalue": "the p-value of {}",
    "variances": "the variance of {}",
    "G_se": "the standard error of the variance of {}",
    "nobs": "the number of observations",
    "group_sizes": "the size of the groups ({})",
    "df_resid": "the residual df",
    "df_model": "the model's df",
    "r2": "R²",
    "r2_adj": "adjusted R²",
    "f": "F",
    "f_pvalue": "the p-value of F",
    "loglik": "the log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "sigma2": "the residual variance",
    "omnibus": "the omnibus statistic",
    "omnibus_pvalue": "the p-value of the omnibus test",
    "skew": "the skew",
    "kurtosis": "the kurtosis",
    "durbin_watson": "Durbin-Watson",
    "jarque_bera": "Jarque-Bera",
    "jarque_bera_pvalue": "the p-value of Jarque-Bera",
    "condition_number": "the condition number",
    "smallest_eigenvalue": "the smallest eigenvalue",
}
PLURAL_NAMES = {
    "coef": "coefficients",
    "se": "standard errors",
    "se_joint": "standard errors",
    "t": "test statistics",
    "z": "test statistics",
    "pvalue": "p-values",
    "ci": "confidence limits",
    "variances": "variances",
    "G_se": "the standard errors of the variances",
    "group_sizes": "the sizes of the groups",
}


def get_base_name(quantity: Quantity) -> str:
    return quantity.id.partition(".")[2]


def format_entry_name(case: Case, quantity: Quantity, index: tuple[int, ...]) -> str:
    """Return the name of the entry at `index`, with the user's column names."""
    entry = labels.format_label(case, quantity.axes, index)
    if quantity.axes == "pi":
        return f"the {('lower', 'upper')[index[1]]} confidence limit of {case.names[index[0]]}"
    name = ENTRY_NAMES.get(get_base_name(quantity), quantity.id + " at {}" if entry else quantity.id)
    return (name.replace("the variance", "the covariance") if " × " in entry else name).format(entry)


def format_quantity_name(quantity: Quantity) -> str:
    """Return the name for all the entries of `quantity`."""
    name = ENTRY_NAMES.get(get_base_name(quantity), "{}")
    return PLURAL_NAMES.get(get_base_name(quantity), quantity.id if "{}" in name else name)


def format_list(names: Sequence[str], max_count: int = 4) -> str:
    shown = (
        [*names[:max_count], f"{len(names) - max_count:,} more"]
        if len(names) > max_count + 1
        else list(names)
    )
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def format_column_names(case: Case, mask: Array) -> str:
    return format_list([case.names[j] for j in np.flatnonzero(mask)])


def format_row_numbers(mask: Array) -> str:
    """Return "row 3" or "rows 3 and 7", counting from 1."""
    numbers = [str(index + 1) for index in np.flatnonzero(mask)]
    return f"{'rows' if len(numbers) > 1 else 'row'} {format_list(numbers)}"


def format_sentence(clause: str) -> str:
    """Return `clause` as a sentence. A leading variable name is not capitalised."""
    starts_with_word = clause.startswith(("the ", "its ", "it ", "no ", "adjusted "))
    return f"{clause[0].upper() if starts_with_word else clause[0]}{clause[1:]}."


def format_number(number: Array | float, digits: int = 3) -> str:
    """Round `number` to `digits` significant digits, unless it is a count."""
    value = float(number)
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else f"{value:g}"
    if value == round(value) and abs(value) < 10 ** max(digits, 9):
        return str(int(value))
    return f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")


def format_certain_digits(number: Array | float, uncertainty: Array | float, digits: int = 3) -> str:
    """Format `number` with no digit that an error within `uncertainty` could change."""
    value, error = float(number), float(uncertainty)
    if np.isnan(value):
        return "NA"
    if value == 0 or np.isinf(value) or (value == round(value) and error < 10.0**-digits * abs(value)):
        return format_number(value, digits)
    for count in range(digits, 0, -1):
        if f"{value - error:.{count - 1}e}" == f"{value + error:.{count - 1}e}":
            return format_number(value, count)
    return "0" if abs(value) <= error < 1e-6 else "?"


def count_distinguishing_digits(a: float, b: float, min_digits: int) -> int:
    """Return the digits needed to show that `a` and `b` differ, and roughly by how much."""
    integer_digits = len(f"{abs(b):.0f}") if abs(b) < 1e6 else 0
    if not np.isfinite(a - b) or a == b or not b:
        return max(min_digits, integer_digits)
    return int(np.clip(np.ceil(np.log10(abs(b / (a - b)))) + 1, max(min_digits, integer_digits), 15))


def format_pair(actual: float, expected: float, error: float, min_digits: int = 3) -> tuple[str, str]:
    digits = count_distinguishing_digits(actual, expected, min_digits)
    return format_number(actual, digits), format_certain_digits(expected, error, digits)


def format_ratio(actual: float, expected: float) -> str:
    """Describe `actual` as a multiple of `expected`, or return an empty string if it is within 1%."""
    ratio = float(np.divide(actual, expected))
    if not np.isfinite(ratio) or not ratio or abs(ratio - 1) < 0.01:
        return ""
    if ratio < 0:
        return "it has the wrong sign"
    direction, factor = ("large", ratio) if ratio > 1 else ("small", 1 / ratio)
    if factor < 2:
        return f"{abs(ratio - 1):.0%} too {direction}"
    return f"{factor:{'.2g' if factor < 10 or factor > 1e6 else ',.0f'}} times too {direction}"
