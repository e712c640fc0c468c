"""The checks of `lmparity run` and a search on drawn data, as one test for each quantity."""

from parity_tests.harness.run.plan import EXAMPLES
from parity_tests.parametrized import make_test_parameters
from parity_tests.plugin import get_options


def pytest_generate_tests(metafunc):
    subject, examples, seed = get_options(metafunc.config)
    metafunc.parametrize(
        "check", make_test_parameters(subject, EXAMPLES if examples is None else examples, seed)
    )


def test_parity(check):
    check()
