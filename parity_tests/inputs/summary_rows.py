"""Find rows of totals, means and other statistics, which would be fitted as observations.

The evidence is a row's label, such as "Total", and its arithmetic. A row with both is rejected. A file is
also rejected on arithmetic alone, under stricter rules. Any other row with one of the two gets a warning.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from parity_tests.core.model import Array, InputError
from parity_tests.inputs.cells import format_label, quote_text
from parity_tests.inputs.frames import get_distinct_text

type Statistic = Callable[..., Array | np.floating]
TOTAL = (
    r"\b((sub)?tota(ls?|le|al|ux)|sum([am]|m[ae])?|(gesamt|zwischen)\w*|ergebnis|итого)\b|[合小总総][計计]"
)
MEAN = r"\b(means?|averages?|avg|overall|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio)\b|平均"
MEDIAN = r"\bm[eé]dian[ae]?\b"
STATISTICS: dict[str, Sequence[Statistic]] = {
    f"{TOTAL}|^all$": (np.nansum, np.nanmean),
    MEAN: (np.nanmean,),
    MEDIAN: (np.nanmedian,),
    r"\b(s\.?d|std|st\.? ?dev|standard deviation)\b": (partial(np.nanstd, ddof=1), np.nanstd),
    r"^var(iance)?$": (partial(np.nanvar, ddof=1), np.nanvar),
    r"^min(imum)?$": (np.nanmin,),
    r"^max(imum)?$": (np.nanmax,),
    r"^(n|count)$": (lambda block, axis: np.isfinite(block).sum(axis),),
}
ANY_LABEL = re.compile("|".join(STATISTICS), re.IGNORECASE)
LABELLED_TOLERANCE, UNLABELLED_TOLERANCE = 0.03, 0.005  # in standard deviations of the summarised rows
MAX_RELATIVE_ERROR = 0.1  # in skewed data, most values are within a small fraction of a standard deviation
MIN_UNLABELLED_COUNT = 6  # the sum or mean of fewer rows is too often matched by chance
MIN_DISTINCT_COUNT = 5  # and so is a statistic of a single column with fewer distinct values
MAX_TESTED_ROWS = 50


def check_summary_rows(frame: pd.DataFrame, numbers: Array, is_file: bool) -> list[str]:
    """Raise InputError for summary rows, or return warnings. `numbers` holds the numeric columns."""
    is_counter = (np.diff(numbers, axis=0) == 1).all(axis=0)  # row numbers are no evidence either way
    numbers = numbers[:, ~is_counter]
    labels, blank_labels = _find_labels(frame)
    labelled = _select_summaries(labels, numbers) or _select_group_totals(labels, numbers)
    unlabelled = _select_summaries(blank_labels, numbers) or _find_unlabelled_summaries(numbers)
    if rejected := labelled or (unlabelled if is_file else []):
        raise InputError(
            f"totals or other statistics of the other rows are in {_describe_rows(frame, labels, rejected)}; "
            "delete such rows, or if they are observations, change their label or position"
        )
    unique_labels = labels.drop_duplicates(keep=False)
    rows = [row for row, label in unique_labels.items() if re.search(f"(?i){TOTAL}|{MEAN}|{MEDIAN}", label)]
    rows += [row for row, label in labels.items() if re.fullmatch("(?i)(sub)?total|sum|mean|median", label)]
    if not (rows := [row for row in sorted({*rows, *unlabelled}) if np.isfinite(numbers[row]).any()]):
        return []
    return [f"The fit includes {_describe_rows(frame, labels, rows)}, which may summarise other rows."]


def _find_labels(frame: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the summary labels and the blank labels, by row position. The index counts as a column."""
    labels, blank_labels = dict[int, str](), dict[int, str]()
    index_columns = pd.DataFrame({i: frame.index.get_level_values(i) for i in range(frame.index.nlevels)})
    for _, column in [*index_columns.items(), *frame.items()]:
        distinct = get_distinct_text(column)
        for label in list(filter(ANY_LABEL.search, distinct))[:MAX_TESTED_ROWS]:
            rows = np.flatnonzero(column.astype(object).isin([label]))
            is_rare_total = len(rows) <= len(frame) / 4 and re.search(TOTAL, label, re.IGNORECASE)
            if is_rare_total or (np.diff(rows) > 1).all():  # else it is a level, like the rating "Average"
                labels |= dict.fromkeys(rows, label.strip())
        if distinct and (np.diff(rows := np.flatnonzero(column.isna())) > 1).all():
            blank_labels |= dict.fromkeys(rows, "")
    return pd.Series(labels, dtype=object).sort_index(), pd.Series(blank_labels, dtype=object).sort_index()


def _select_summaries(labels: pd.Series, numbers: Array) -> list[int]:
    """Return the rows of each label that mostly summarise all unlabelled rows, or the run above or below."""
    is_data = ~np.isin(np.arange(len(numbers)), labels.index)
    data = numbers[is_data]
    boundaries = np.unique([0, *np.cumsum(is_data)[~is_data], len(data)])  # of the runs in `data`
    votes = {}
    for row, label in labels.head(MAX_TESTED_ROWS).items():
        run = np.searchsorted(boundaries, np.count_nonzero(is_data[:row]))
        blocks = [data, *(data[slice(*boundaries[i : i + 2])] for i in (run - 1, run) if i >= 0)]
        statistics = [f for key in STATISTICS if re.search(key, label, re.I) for f in STATISTICS[key]]
        votes[row] = any(_is_summary(numbers[row], block, statistics) for block in blocks)
    shares = pd.Series(votes, dtype=float).groupby(labels).mean()
    return labels.index[labels.map(shares) > 0.5].tolist()


def _select_group_totals(labels: pd.Series, numbers: Array) -> list[int]:
    """Return the rows that are labelled as totals, if they are few and add up to the sum of the data."""
    rows = [row for row, label in labels.items() if re.search(TOTAL, label, re.IGNORECASE)]
    if not 1 < len(rows) <= len(numbers) / 4:
        return []
    data = np.delete(numbers, labels.index, axis=0)
    return rows if _is_summary(np.nansum(numbers[rows], axis=0), data, ()) else []


def _find_unlabelled_summaries(numbers: Array) -> list[int]:
    """Test the first row against the rows below it, and the last three against the rows above them."""
    rows = np.flatnonzero(np.isfinite(numbers).any(axis=1)).tolist()
    candidates = [(row, numbers[row + 1 :]) for row in rows[:1]] + [(row, numbers[:row]) for row in rows[-3:]]
    # The last row can also be the subtotal of a group, which starts where the sums from below match it.
    for row in rows[1:][-1:]:
        errors = np.nansum(np.abs(np.nancumsum(numbers[:row][::-1], axis=0) - numbers[row]), axis=1)
        candidates.append((row, numbers[row - 1 - np.argmin(errors) : row]))
    return sorted({i for i, block in candidates if _is_summary(numbers[i], block, (), MIN_UNLABELLED_COUNT)})


def _is_summary(row: Array, block: Array, statistics: Sequence[Statistic], min_count: int = 2) -> bool:
    """Return whether `row` summarises `block`, by the `statistics` that its label names, if any."""
    if len(block) < min_count:
        return False
    deviation = np.nanstd(block, axis=0)
    is_tested = np.isfinite(row) & (deviation > 0) & (np.isfinite(block).sum(axis=0) >= min_count)
    tolerance = deviation * (LABELLED_TOLERANCE if statistics else UNLABELLED_TOLERANCE)

    def match_values(*candidates: Array | np.floating) -> Array:
        errors = np.abs(np.array(candidates) - row)
        return is_tested & (errors <= np.minimum(tolerance, MAX_RELATIVE_ERROR * np.abs(row))).any(axis=0)

    total, majority = np.nansum(block, axis=0), is_tested.sum() / 2
    exceeds_terms = np.abs(row) > np.nanmax(np.abs(block), axis=0)
    if np.nansum in statistics and (match_values(total, total / 2) & exceeds_terms).any():
        return True  # also if subtotals in `block` double its sum
    if is_tested.sum() == 1 and pd.Series(block[:, is_tested].ravel()).nunique() < MIN_DISTINCT_COUNT:
        return False
    if statistics:
        return bool(match_values(*(statistic(block, axis=0) for statistic in statistics)).sum() > majority)
    is_total = match_values(total) & exceeds_terms
    match_count = (is_total | match_values(np.nanmean(block, axis=0))).sum()
    is_all_matched = match_count == is_tested.sum() > 1 and len(block) >= MIN_UNLABELLED_COUNT
    return bool(is_total.sum() > majority or is_all_matched)


def _describe_rows(frame: pd.DataFrame, labels: pd.Series, rows: list[int]) -> str:
    descriptions = []
    for row in rows[:8]:
        text = labels.get(row) or ", ".join(map(format_label, frame.iloc[row].dropna()))
        descriptions.append(f"data row {row + 1} ({quote_text(text)})")
    return ", ".join(descriptions) + (f" and {len(rows) - 8:,} more" if len(rows) > 8 else "")
