"""The records of observed fits and calls, and the verdict on a whole run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

type CallSite = tuple[tuple[str, int], ...]  # the file and line of a call, then of each of its callers
type FitStatus = Literal[
    "correct", "minor", "wrong", "replaced", "screened", "skipped", "unsupported", "error"
]

CHECKED_STATUSES: tuple[FitStatus, ...] = ("correct", "minor", "wrong", "replaced")


class FitRecord(NamedTuple):
    """One observed fit or other call. Its fields have JSON types, to be sent between processes."""

    call_site: CallSite
    status: FitStatus
    message: str = ""  # why the fit is wrong, or why it was not checked
    warnings: tuple[str, ...] = ()
    number: int = 1  # counts the fits at this call site, from 1
    fit_id: str = ""  # unique; only a wrong fit has one
    replaced_id: str = ""  # the `fit_id` of the fit that this one replaces, if `refit()` returned it
    call_name: str = ""  # empty for a fit; otherwise the function, as in "anova_lm"

    @classmethod
    def from_json(cls, fields: Sequence) -> FitRecord:
        record = cls(*fields)
        call_site = tuple((file, line) for file, line in record.call_site)
        return record._replace(call_site=call_site, warnings=tuple(record.warnings))


def apply_replacements(records: Sequence[FitRecord]) -> list[FitRecord]:
    """Give the status "replaced" to each wrong fit for which `records` has the result of `refit()`."""
    replaced_ids = {record.replaced_id for record in records if record.replaced_id}
    return [
        record._replace(status="replaced") if record.fit_id in replaced_ids else record for record in records
    ]


def select_by_status(records: Iterable[FitRecord], *statuses: FitStatus) -> list[FitRecord]:
    return [record for record in records if record.status in statuses]


def split_fits_and_calls(records: Sequence[FitRecord]) -> tuple[list[FitRecord], list[FitRecord]]:
    return [r for r in records if not r.call_name], [r for r in records if r.call_name]


def group_by_call_site(records: Iterable[FitRecord]) -> dict[CallSite, list[FitRecord]]:
    groups = defaultdict(list)
    for record in records:
        groups[record.call_site].append(record)
    return dict(sorted(groups.items()))


def get_exit_status(records: Sequence[FitRecord]) -> int:
    """Return 2 if lmparity failed, 1 if a fit or call is wrong or none was checked, and otherwise 0."""
    if select_by_status(records, "error"):
        return 2
    if select_by_status(records, "wrong") or not select_by_status(records, *CHECKED_STATUSES):
        return 1
    return 0
