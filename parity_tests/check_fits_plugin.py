"""The pytest option --check-fits, which fails a test that makes a wrong fit or gets one from a fixture."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from parity_tests.audit.watch import observer
from parity_tests.audit.watch.records import FitRecord, apply_replacements, select_by_status
from parity_tests.audit.watch.watcher import Watcher
from parity_tests.reports import text_watch

MARKER = "wrong_fit_ok"
RECORDS_KEY = "lmparity_fits"  # the report attribute and workeroutput key that pytest-xdist transfers


def pytest_addoption(parser: pytest.Parser) -> None:
    help_text = "check the fits and post-estimation calls that the tests make, and fail on a wrong one"
    parser.getgroup("lmparity").addoption("--check-fits", action="store_true", help=help_text)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}: --check-fits ignores the fits and calls of this test")
    if config.getoption("check_fits"):
        config.pluginmanager.register(CheckFitsPlugin(config), "lmparity-check-fits")


@dataclass
class FixtureFits:
    """The fits of one fixture, which several tests may use."""

    records: list[FitRecord]
    is_reported: bool = False


class CheckFitsPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self.session_records: list[FitRecord] = []  # of fits outside any test, as at import time
        self.worker_records: list[FitRecord] = []  # the session records of all pytest-xdist workers
        self.current_records = self.session_records  # the list that receives the next record
        self.fixture_fits: dict[pytest.FixtureDef, FixtureFits] = {}
        self.phase_records: list[FitRecord] = []  # to attach to the report of the current test phase
        self.error_records: list[FitRecord] = []  # to raise in the teardown of the current test
        self.reported_records: list[FitRecord] = []  # received with test reports
        self.exempt_test_count = 0
        self.watcher = Watcher(lambda record: self.current_records.append(record))
        observer.add_listener(self.watcher)
        config.add_cleanup(lambda: observer.remove_listener(self.watcher))

    @contextmanager
    def collect_records(self, records: list[FitRecord]) -> Iterator[None]:
        """Sampling restarts for each test and fixture, so that no verdict depends on the order of tests."""
        outer_records, self.current_records = self.current_records, records
        outer_samplers = self.watcher.samplers.copy()
        self.watcher.samplers.clear()
        try:
            yield
        finally:
            self.current_records, self.watcher.samplers = outer_records, outer_samplers

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef) -> Generator[None, object, object]:
        records: list[FitRecord] = []
        with self.collect_records(records):
            value = yield
        if records:
            self.fixture_fits[fixturedef] = FixtureFits(records)
        return value

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef) -> None:
        self.fixture_fits.pop(fixturedef, None)

    def get_fixture_fits(self, item: pytest.Item) -> list[FixtureFits]:
        """Include the fixtures that `item` requests dynamically."""
        fixtures = item._request._fixture_defs.values() if isinstance(item, pytest.Function) else ()
        return [self.fixture_fits[fixture] for fixture in fixtures if fixture in self.fixture_fits]

    def run_phase(self, item: pytest.Item, include_fixtures: bool = False) -> Generator[None]:
        __tracebackhide__ = True
        records: list[FitRecord] = []
        if item.get_closest_marker(MARKER):
            with self.collect_records(records):
                return (yield)
        try:
            with self.collect_records(records):
                yield
        finally:
            self.phase_records += records
            for fixture in self.get_fixture_fits(item) if include_fixtures else []:
                records += fixture.records
                if not fixture.is_reported:
                    self.phase_records += fixture.records
                    fixture.is_reported = True
            self.error_records += select_by_status(records, "error")
        if wrong_records := select_by_status(apply_replacements(records), "wrong"):
            pytest.fail("\n".join(text_watch.format_test_failure(wrong_records, MARKER)), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self.error_records = []
        yield from self.run_phase(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        yield from self.run_phase(item, include_fixtures=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        yield from self.run_phase(item)
        if self.error_records:  # pytest reports a failure in this phase as an error
            pytest.fail("\n".join(text_watch.format_test_error(self.error_records)), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        setattr(report, RECORDS_KEY, [tuple(record) for record in self.phase_records])
        self.phase_records = []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reported_records += map(FitRecord.from_json, getattr(report, RECORDS_KEY, ()))
        if report.when == "call" and MARKER in report.keywords:
            self.exempt_test_count += 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        worker_output = getattr(node, "workeroutput", {})
        self.worker_records += map(FitRecord.from_json, worker_output.get(RECORDS_KEY, ()))

    def resolve_records(self) -> tuple[list[FitRecord], list[FitRecord]]:
        """Return the records from outside tests and those from tests, with replacements applied."""
        outside_tests = self.session_records + self.worker_records
        records = apply_replacements(outside_tests + self.reported_records)
        # Every worker imports every module. Count each such fit once, as replaced if any worker replaced it.
        replaced_last = sorted(records[: len(outside_tests)], key=lambda record: record.status == "replaced")
        unique = {(record.call_site, record.call_name, record.number): record for record in replaced_last}
        return list(unique.values()), records[len(outside_tests) :]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        worker_output = getattr(session.config, "workeroutput", {})
        worker_output[RECORDS_KEY] = [tuple(record) for record in self.session_records]
        outside_tests, _ = self.resolve_records()
        if select_by_status(outside_tests, "wrong", "error") and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> None:
        outside_tests, in_tests = self.resolve_records()
        lines = text_watch.format_summary(outside_tests + in_tests, verbose=config.option.verbose > 0)
        lines += text_watch.format_session_notes(outside_tests, self.exempt_test_count, MARKER)
        terminalreporter.section("lmparity")
        for line in lines:
            terminalreporter.line(line)
