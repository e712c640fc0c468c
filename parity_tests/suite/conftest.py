"""Seeds this directory's property tests. It loads no Hypothesis profile, so other tests are unaffected."""

from functools import cache

from hypothesis import HealthCheck, is_hypothesis_test, seed, settings

from parity_tests.plugin import get_options

DEFAULT_EXAMPLE_COUNT = 15  # per test; --examples overrides it


def pytest_itemcollected(item):
    if is_hypothesis_test(item.obj):
        options = get_options(item.config)
        configure_test(item.obj, options.examples or DEFAULT_EXAMPLE_COUNT, options.seed)


@cache  # a test can be collected twice, and Hypothesis rejects a second `settings`
def configure_test(test, example_count, seed_value):
    apply_settings = settings(
        settings.get_profile("default"),
        max_examples=example_count,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
    )
    seed(seed_value)(apply_settings(test))
