"""Hypothesis strategies for cases that are simulated as the worked examples are: y = Xβ + normal errors.

A case is drawn as a few options, sizes and a seed, so a failure shrinks to a few rows, and the case's name
rebuilds it. Every case has the features that you name. Where two exclude each other, as "HC0" and "HC3" do,
each case has one of them.
"""

from collections.abc import Iterable
from functools import lru_cache

from hypothesis import reject
from hypothesis import strategies as st

from parity_tests.core.model import Case, InputError, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases.family import Family, Level
from parity_tests.harness.cases.specifications import LINEAR, MIXED, format_name, get_simplest
from parity_tests.harness.comparison.conditioning import MIN_VARIANCE_RATIO, is_well_conditioned
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.subjects.base import FEATURES
from reference_impl import MixedFit, linalg

__all__ = ["linear_cases", "mixed_cases"]

MAX_SEED_ATTEMPTS = 100  # consecutive seeds that are tried for well-conditioned data
# With several variance parameters, smaller data mostly have their optimum on the boundary.
EXTRA_MIXED_SIZES = {"groups": 12, "size": 4}
# Levels that need no feature and are drawn too, beside each option's first.
OTHER_PLAIN_LEVELS: dict[str, list[Level]] = {
    "design": ["factors"],
    "constant": ["no"],
    "balance": ["unequal"],
}
# The covariance that shows a feature in a linear case, if no covariance is named.
DEFAULT_COVARIANCES = {
    "corrections": "cluster",
    "text_labels": "cluster",
    "uniform_kernel": "HAC",
    "automatic_lags": "HAC",
}


def linear_cases(*features: str) -> st.SearchStrategy[Case]:
    """Return a strategy for linear cases with `features`, which are named as in `supports`.

    With no feature, a case is well conditioned and of full rank, with residual degrees of freedom.
    """
    return draw_case(LINEAR, validate_features(features, LINEAR))


def mixed_cases(*features: str) -> st.SearchStrategy[Case]:
    """Return a strategy for mixed cases with `features`. With none, a case has one random intercept."""
    return draw_case(MIXED, validate_features(features, MIXED))


def list_features(family: Family) -> set[str]:
    choices = [choice for levels in family.options.values() for choice in levels.values()]
    names = {name for choice in choices for name in choice.features.split()}
    return {"large", "mixed" if family is MIXED else "implicit_constant", *names} & set(FEATURES)


def validate_features(features: Iterable[str], family: Family) -> frozenset[str]:
    available = list_features(family)
    for feature in features:
        if not isinstance(feature, str):
            raise InputError(f"features must be passed as separate strings; got {feature!r}")
        if feature not in FEATURES:
            raise InputError(f"unknown feature {feature!r}; {suggest_name(feature, available)}")
        if feature not in available:
            kind, other_kind = ("mixed", "linear") if family is MIXED else ("linear", "mixed")
            raise InputError(f"a {kind} case cannot have the feature {feature!r}; use {other_kind}_cases")
    return frozenset(features)


@st.composite
def draw_case(draw: st.DrawFn, family: Family, features: frozenset[str]) -> Case:
    settings = get_simplest(family)
    for option in family.options:
        settings[option] = draw(st.sampled_from(list_levels(family, option, features)))
    for name, size in family.sizes.items():
        settings[name] = draw(st.integers(size.minimum, size.usual_maximum))
    if settings.get("structure", "intercept") != "intercept":
        settings |= {name: int(settings[name]) + extra for name, extra in EXTRA_MIXED_SIZES.items()}
    if "large" in features:
        settings |= {name: value for name, value in family.large_settings[0].items() if name in family.sizes}
    if "implicit_constant" in features:
        settings |= {"design": "factors", "constant": "no"}
    elif settings.get("design") == "factors":  # whose indicators would span a constant if there were none
        settings["constant"] = "yes"
    first_seed = draw(st.integers(0, 10**6))
    for seed in range(first_seed, first_seed + MAX_SEED_ATTEMPTS):
        name = format_name(settings | {"seed": seed})
        if "rank_deficient" in features or has_well_defined_results(name):
            return load_case(name)
    return reject()


def list_levels(family: Family, option: str, features: frozenset[str]) -> list[Level]:
    """Return the levels of `option` that give the most of `features`, or else those that need no feature."""
    levels = family.options[option]
    # A level's last feature is the one that it shows. It may need others too, as missing values need a table.
    needs = {level: choice.features.split() for level, choice in levels.items()}
    scores = {
        level: (len(features.intersection(names)), -len(names))
        for level, names in needs.items()
        if names and names[-1] in features
    }
    if scores:
        return [level for level, score in scores.items() if score == max(scores.values())]
    if option == "cov" and (implied := sorted(features & DEFAULT_COVARIANCES.keys())):
        return [DEFAULT_COVARIANCES[implied[0]]]
    return [next(iter(levels)), *OTHER_PLAIN_LEVELS.get(option, [])]


@lru_cache(maxsize=10_000)  # shrinking draws the same cases many times
@suppress_warnings()
def has_well_defined_results(name: str) -> bool:
    """Whether the case is well conditioned, and its covariance allows a Wald test of any hypothesis."""
    fit = make_reference(load_case(name)).fit
    if not is_well_conditioned(fit):
        return False
    return isinstance(fit, MixedFit) or linalg.is_positive_definite(
        fit.C - MIN_VARIANCE_RATIO * fit.sigma2 * fit.unscaled_cov
    )
