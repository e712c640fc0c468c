import json
from types import SimpleNamespace

import pytest

from parity_tests.cli import main


@pytest.fixture
def lmparity(capsys):
    """Run the command in this process."""

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    def run_command(*args):
        try:
            status = main(list(map(str, args)))
        except SystemExit as exit_error:
            status = exit_error.code
        out, err = capsys.readouterr()
        record = json.loads(out, parse_constant=reject_constant) if "--json" in args and status != 2 else None
        return SimpleNamespace(status=status, out=out, err=err, json=record)

    return run_command
