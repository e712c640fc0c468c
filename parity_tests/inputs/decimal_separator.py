"""Decide whether 1.200 means 1.2 or 1200."""

from collections.abc import Sequence

from parity_tests.inputs.cells import OTHER_SEPARATOR, is_number


def find_candidates(cells: Sequence[str], allowed: str) -> str:
    """Return the decimal separators in `allowed` with which every cell parses."""
    if not select_separated_cells(cells):
        return allowed if all(is_number(cell, ".") for cell in cells) else ""
    return "".join(separator for separator in allowed if all(is_number(cell, separator) for cell in cells))


def select_separated_cells(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if "." in cell or "," in cell]


def resolve_ambiguity(cells: Sequence[str], known: set[str], default: str) -> str | None:
    """Return the decimal separator of a column that parses with either, or None if it is ambiguous.

    `known` holds those of the unambiguous columns, and `default` is the usual one for the
    file's delimiter. Every point or comma in `cells` is followed by exactly three digits.
    """
    separators = {cell[-4] for cell in select_separated_cells(cells)}
    if len(separators) > 1:
        return None
    separator = separators.pop()
    if known == {OTHER_SEPARATOR[separator]}:
        return default if default in known else None
    # A program that writes fractions gives either 950.000 and 1.200, or 950 and 1.2.
    integers = [int(digits) for cell in cells if (digits := cell.lstrip("+-−")).isdecimal()]
    has_hundreds = any(value >= 100 for value in integers)
    is_zero_padded = any(integers) and any(cell.endswith("0") for cell in select_separated_cells(cells))
    if known == {separator}:
        return None if has_hundreds and is_zero_padded else separator
    return separator if separator == default and not (has_hundreds or is_zero_padded) else None
