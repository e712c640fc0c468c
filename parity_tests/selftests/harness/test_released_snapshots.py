"""The upgrade path: a whole snapshot from each release of lmparity, against one from the present code.

Each file in data/ is the output of that release's `lmparity snapshot`, compressed with xz.
Never regenerate one.
"""

import lzma
from importlib.metadata import version
from pathlib import Path

import pytest

from parity_tests import store
from parity_tests.harness.cases import fixtures
from parity_tests.harness.snapshots import snapshot
from parity_tests.harness.snapshots.diff import diff_snapshots
from parity_tests.harness.subjects import load_subject

CASE_COUNTS = {"0.1.0": 129, "0.2.0": 162}  # by release


@pytest.fixture(params=CASE_COUNTS)
def released_path(request, tmp_path):
    path = tmp_path / "released.json"
    compressed = Path(__file__).parent / f"data/snapshot-{request.param}.json.xz"
    path.write_bytes(lzma.decompress(compressed.read_bytes()))
    return path


@pytest.fixture(scope="module")
def fresh_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshots") / "fresh.json"
    snapshot.save_snapshot(
        snapshot.take_snapshot(load_subject("statsmodels"), fixtures.load_all_fixtures().values()), path
    )
    return path


def test_released_snapshot_loads_with_every_case_unchanged(released_path):
    released, cases = snapshot.load_snapshot(released_path), fixtures.load_all_fixtures()
    hashes = {name: record["hash"] for name, record in released["cases"].items()}

    assert len(hashes) == CASE_COUNTS[released["environment"]["lmparity"]]
    assert hashes == {name: store.compute_case_hash(cases[name]) for name in hashes}


@pytest.mark.skipif(
    version("statsmodels") != "0.15.0", reason="the released snapshots are of statsmodels 0.15.0"
)
def test_upgrading_lmparity_reports_no_regression(released_path, fresh_path):
    result = diff_snapshots(released_path, fresh_path)
    value_count = sum(
        len(record["values"]) for record in snapshot.load_snapshot(released_path)["cases"].values()
    )

    assert [change for change in result.changes if change.kind == "regression"] == []
    assert result.not_compared == []
    assert result.compared >= value_count
