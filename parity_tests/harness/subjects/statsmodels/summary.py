"""The numbers that `summary()` prints, as text, found by the labels that are printed beside them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parity_tests.core.model import Array


def _parse_labelled_cells(rows: Sequence[Sequence[object]]) -> dict[str, str]:
    """Map labels to values, in a table whose cells alternate between the two."""
    cells = [str(cell).strip() for row in rows for cell in row]
    return {label.rstrip(":"): value for label, value in zip(cells[::2], cells[1::2], strict=True)}


class Summary:
    """A summary's labelled statistics, and its table of estimates."""

    def __init__(self, statistics: Mapping[str, str], estimates: pd.DataFrame, alpha: float) -> None:
        self.statistics, self.estimates, self.alpha = statistics, estimates, alpha
        self.cells = estimates.to_numpy(str)
        self.row_indices = {str(label).strip(): i for i, label in enumerate(estimates.index)}

    def get_column(self, heading: str, rows: Sequence[str] | slice) -> Array:
        if heading not in self.estimates:
            raise LookupError(
                f"summary() should have a column {heading}, but has {', '.join(self.estimates)}"
            )
        cells = self.cells[:, self.estimates.columns.get_loc(heading)]
        if isinstance(rows, slice):
            return cells[rows]
        if len(self.row_indices) < len(cells):  # duplicate labels
            return cells[: len(rows)]
        return cells[[self.row_indices[str(row).strip()] for row in rows]]

    def get_limits(self, rows: Sequence[str]) -> Array:
        lower, upper = self.limit_headings
        return np.column_stack([self.get_column(lower, rows), self.get_column(upper, rows)])

    @cached_property
    def limit_headings(self) -> list[str]:
        """The headings of the two confidence limits, which must agree with `alpha`."""
        headings = [heading for heading in self.estimates if heading.startswith("[") or heading.endswith("]")]
        levels = [float(heading.strip("[]")) for heading in headings]
        if not np.allclose(levels, [self.alpha / 2, 1 - self.alpha / 2]):
            raise ValueError(
                f"summary() labels its confidence limits {' '.join(headings)} for alpha={self.alpha}"
            )
        return headings


def parse_linear_summary(summary: Any, alpha: float) -> Summary:
    header, (headings, *rows), footer = (table.data for table in summary.tables)
    statistics = _parse_labelled_cells([*header, *footer])
    for label in ("smallest eigenvalue is", "condition number is large,"):
        if match := re.search(rf"{label}\s+(\S+)\.\s", summary.extra_txt or ""):
            statistics[label] = match[1]
    cells = np.char.strip(np.array(rows, str))
    return Summary(
        statistics, pd.DataFrame(cells[:, 1:], cells[:, 0], [str(h).strip() for h in headings[1:]]), alpha
    )


def parse_mixed_summary(summary: Any, alpha: float) -> Summary:
    header, estimates = summary.tables
    return Summary(_parse_labelled_cells(header.to_numpy().tolist()), estimates, alpha)
