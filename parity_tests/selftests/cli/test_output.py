"""No command loses a file of the user's, and an output that cannot be written gets one line."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from parity_tests.core import output
from parity_tests.harness.subjects import load_subject
from parity_tests.selftests import subjects
from parity_tests.store import FIXTURES

EXAMPLE = FIXTURES / "regression_n30.csv"
WRONG = f"{subjects.__file__}:divide_by_n"
SNAPSHOT = '{"format": "lmparity snapshot"}'
RUN = ("run", "--subject", WRONG, "--case", "design=normal", "--save")
WRITERS = {
    "snapshot": ("snapshot", "--subject", WRONG),
    "book": ("book",),
    "check": ("check", EXAMPLE, "y ~ x1", "--only", "lm.coef", "--html"),
}


@pytest.fixture
def forbid_computation(monkeypatch):
    for name in ("harness.subjects.load_subject", "api.check", "book.render_book"):
        monkeypatch.setattr(
            f"parity_tests.{name}", lambda *_, **__: pytest.fail("the computation was started")
        )


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize(
    "content",
    [
        b"y,x\n1,2\n",
        b"def fit(case): ...",
        b'{"format": 1}',
        b"[]",
        b"<!DOCTYPE html><title>Mine</title>",
        b"\xff\0",
    ],
)
def test_another_kind_of_file_is_rejected_before_computing(
    lmparity, forbid_computation, tmp_path, command, content
):
    (path := tmp_path / "mine").write_bytes(content)
    result = lmparity(*command, path)

    assert (result.status, result.err.count("\n"), path.read_bytes()) == (2, 1, content)
    assert "would overwrite" in result.err


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("name", ["", "absent/file", "new/"])
def test_a_path_that_cannot_be_written_is_rejected_before_computing(
    lmparity, forbid_computation, tmp_path, command, name
):
    result = lmparity(*command, f"{tmp_path}/{name}")

    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "cannot write" in result.err


@pytest.mark.parametrize(("name", "other"), [("snapshot", "book"), ("check", "book")])
def test_a_command_replaces_an_empty_file_and_its_own(lmparity, tmp_path, name, other):
    (path := tmp_path / "out").touch()

    assert [lmparity(*WRITERS[writer], path).status for writer in (name, name, other)] == [0, 0, 2]
    assert list(tmp_path.iterdir()) == [path]


def test_book_is_recognised_by_its_title():
    from parity_tests.book import markup

    title = Path(markup.__file__).with_name("book.html").read_text(encoding="utf-8").split("title %}")[1]

    assert output.BOOK.matches(f"<!DOCTYPE html><title>{title.split('{%')[0]}</title>".encode())


def test_a_reformatted_snapshot_is_still_one(tmp_path):
    (path := tmp_path / "old.json").write_text(json.dumps({"cases": {}} | json.loads(SNAPSHOT), indent=2))
    output.write_file(path, "new\n", output.SNAPSHOT)

    assert path.read_bytes() == b"new\n"


def test_saved_tables_are_replaced_only_if_unmodified(lmparity, tmp_path):
    directory = tmp_path / "new" / "tables"
    assert [lmparity(*RUN, directory).status for _ in range(2)] == [1, 1]
    table = directory / "lm.sigma2.csv"
    assert b"\r" not in table.read_bytes()

    table.write_bytes(edited := table.read_bytes() + b"1,2,3\n")
    assert (lmparity(*RUN, directory).status, table.read_bytes()) == (2, edited)


@pytest.mark.parametrize("name", ["", "lm.sigma2.csv", "lm.sigma2.csv/below"])
def test_a_directory_that_cannot_be_used_is_rejected_before_computing(
    lmparity, forbid_computation, tmp_path, name
):
    (tmp_path / "lm.sigma2.csv").write_text("y,x1\n1,2\n")

    assert lmparity(*RUN, tmp_path / name).status == 2


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "kept.json").write_text(SNAPSHOT)
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        output.write_file(path, "new", output.SNAPSHOT)
    assert [file.read_text() for file in tmp_path.iterdir()] == [SNAPSHOT]


def run_in_shell(line):
    code = "import sys; from parity_tests.cli import main; sys.exit(main())"
    return subprocess.run(
        ["sh", "-c", f'"$0" -c "$1" {line}', sys.executable, code], capture_output=True, text=True
    )


requires_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Linux has the device")


@requires_dev_full
@pytest.mark.parametrize(
    "line", ["explain >/dev/full", "--help >/dev/full", "--version >/dev/full", "explain >&-"]
)
def test_a_full_or_closed_output_prints_a_one_line_error(line):
    result = run_in_shell(line)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot write to standard output" in result.stderr


@requires_dev_full
def test_the_status_does_not_depend_on_standard_error():
    assert run_in_shell("diff absent absent 2>/dev/full").returncode == 2
    assert "lm.coef" in run_in_shell("explain 2>&-").stdout


def test_version(lmparity):
    result = lmparity("--version")

    assert (result.status, result.out) == (0, f"lmparity {version('lmparity')}\n")


def test_a_subject_on_another_drive_keeps_its_whole_path(monkeypatch):
    def relpath(path):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", relpath)
        name = load_subject(subjects.fit_coefficients).name

    assert name == f"{subjects.__file__}:fit_coefficients"
