"""Run statsmodels' own tests with --check-fits: which of their fits and calls are checked, or wrong?

    python benchmarks/statsmodels_test_fits.py [PYTEST OPTION ...]

It fails if under 97% of the fits are checked, or if a fit or call makes lmparity itself fail.
docs/benchmarks.md explains each wrong one.
"""

import os
import sys
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from parity_tests.audit.watch.records import (
    CHECKED_STATUSES,
    FitRecord,
    select_by_status,
    split_fits_and_calls,
)
from parity_tests.check_fits_plugin import RECORDS_KEY
from parity_tests.reports import text_watch

MIN_CHECKED_FRACTION = 0.97
FILES = [
    *(f"regression/tests/test_{name}.py" for name in ("regression", "robustcov", "cov", "lme")),
    *(f"regression/tests/test_glsar_{name}.py" for name in ("gretl", "stata")),
    *(
        f"stats/tests/test_{name}.py"
        for name in ("anova", "sandwich", "panel_robustcov", "diagnostic", "influence")
    ),
    "regression/tests/test_predict.py",
]


class Collector:
    def __init__(self) -> None:
        self.records: list[FitRecord] = []
        self.other_failures: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.records += map(FitRecord.from_json, getattr(report, RECORDS_KEY, ()))
        if report.failed and "lmparity found" not in report.longreprtext:
            self.other_failures.append(report.nodeid)


def main() -> int:
    spec = find_spec("statsmodels")
    assert spec and spec.origin
    os.chdir(Path(spec.origin).parent)
    collector = Collector()
    with tempfile.TemporaryDirectory() as cache:
        options = ["-p", "parity_tests.plugin", "--check-fits", "-qq", "--no-summary", "--tb=short"]
        pytest.main(
            [*options, "-o", f"cache_dir={cache}", "-o", "addopts=", *FILES, *sys.argv[1:]],
            plugins=[collector],
        )
    fits, calls = split_fits_and_calls(collector.records)
    errors = select_by_status(collector.records, "error")
    print(*text_watch.format_details(select_by_status(collector.records, "wrong", "error")), sep="\n")
    # Other models and fit_regularized are listed by name, and are not counted here.
    counts = Counter(fit.status for fit in fits if not fit.message.endswith(" is not supported."))
    attempted_count = counts.total() - counts["screened"]
    checked_fraction = sum(counts[status] for status in CHECKED_STATUSES) / max(attempted_count, 1)
    print(f"Checked: {checked_fraction:.1%} of {attempted_count:,} fits. Crashes: {len(errors)}.")
    if calls:
        print(f"They make {text_watch.format_counts(calls)}.")
    print(f"Tests that fail for another reason: {', '.join(collector.other_failures) or 'none'}.")
    return int(checked_fraction < MIN_CHECKED_FRACTION or bool(errors))


if __name__ == "__main__":
    sys.exit(main())
