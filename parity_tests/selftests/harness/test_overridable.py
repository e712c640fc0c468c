"""`overridable.py` declares exactly the properties that the product overrides."""

import ast
from pathlib import Path

import parity_tests
from parity_tests.audit.conventions import analysis, statistics
from parity_tests.harness.comparison import reference
from parity_tests.harness.comparison.overridable import OVERRIDABLE
from parity_tests.harness.quantities import CATALOGUE
from reference_impl import LinearFit, MixedFit

PACKAGE_DIRECTORY = Path(parity_tests.__file__).parent
FIT_CLASSES = {"L": LinearFit, "LinearFit": LinearFit, "M": MixedFit, "MixedFit": MixedFit}
# The quantities that reach `statistics.override_value`, whose key is not a literal.
OVERRIDDEN_BY_VALUE = (*statistics.AIC_IDS, *statistics.BIC_IDS, *statistics.DEVIANCE.quantity_ids, "lm.r2")


def find_override_keys(path):
    """Yield each property that is a key of a dict, or of an assignment to one, in the module at `path`."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.Dict(keys=keys):
                pass
            case ast.Subscript(slice=key, ctx=ast.Store()):
                keys = [key]
            case _:
                continue
        for key in keys:
            match key:
                case ast.Attribute(value=ast.Name(id=alias), attr=name) if alias in FIT_CLASSES:
                    yield getattr(FIT_CLASSES[alias], name)


def test_declared_properties_are_exactly_those_that_are_overridden():
    paths = [path for path in PACKAGE_DIRECTORY.rglob("*.py") if "selftests" not in path.parts]
    overridden = {descriptor for path in paths for descriptor in find_override_keys(path)}
    overridden |= {CATALOGUE[id].getter for id in OVERRIDDEN_BY_VALUE}
    shared = {
        *reference.LINEAR_DECISIONS,
        *reference.MIXED_DECISIONS,
        *reference.OPTIMUM_PROPERTIES,
        *analysis.SHARED_LINEAR_PROPERTIES,
        *analysis.SHARED_MIXED_PROPERTIES,
    }
    declared = frozenset().union(*OVERRIDABLE.values())

    assert [descriptor.func.__qualname__ for descriptor in declared ^ (overridden | shared)] == []
