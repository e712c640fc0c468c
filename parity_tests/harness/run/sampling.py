"""Chooses the generated cases of a run, so that every pair of well-conditioned option levels occurs.

Ill-conditioned cases are the same under every seed. Only well-conditioned ones are random, so that a new
seed cannot meet a rare combination of rounding errors.
"""

from collections.abc import Iterator, Mapping
from collections.abc import Set as Features
from functools import cache
from itertools import combinations, count, cycle, permutations, product
from operator import itemgetter

import numpy as np
from numpy.random import Generator

from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases.family import Choice, Family, Level, Specification
from parity_tests.harness.cases.specifications import MIXED, get_supported_options, make_case
from parity_tests.harness.comparison.conditioning import is_well_conditioned
from parity_tests.harness.comparison.reference import make_reference

MAX_DRAWS = 50  # of sizes and data for one combination of levels, to find a well-conditioned case

type Options = Mapping[str, Mapping[Level, Choice]]
type Setting = tuple[str, Level]  # an option and its level


class PairCoverage:
    """Chooses option levels greedily, to cover the most pairs of levels that have not occurred yet."""

    def __init__(self, options: Options) -> None:
        self.weights = {
            option: {level: choice.weight for level, choice in levels.items() if choice.weight}
            for option, levels in options.items()
        }
        self.covered = set[tuple[Setting, Setting]]()
        settings = [[(option, level) for level in levels] for option, levels in self.weights.items()]
        # The first option's pairs are the most numerous, so they come first and `choose_pair` prefers them.
        self.pairs = [pair for a, b in combinations(settings, 2) for pair in product(a, b)]
        self.window = len(settings[0]) * max(map(len, settings[1:]))

    def choose_pair(self, rng: Generator) -> dict[str, Level]:
        self.pairs = [pair for pair in self.pairs if pair not in self.covered]
        return dict(self.pairs[rng.integers(min(len(self.pairs), self.window))]) if self.pairs else {}

    def complete(self, rng: Generator, initial: Mapping[str, Level]) -> dict[str, Level]:
        """Return `initial` with a level for every other option."""
        levels = dict(initial)
        for option, weights in self.weights.items():
            if option not in levels:
                repeats = np.array(
                    [
                        sum(((option, level), other) in self.covered for other in levels.items())
                        for level in weights
                    ]
                )
                odds = np.array(list(weights.values())) * (repeats == repeats.min())
                levels[option] = list(weights)[rng.choice(len(odds), p=odds / odds.sum())]
        self.covered.update(permutations(levels.items(), 2))
        return levels


def generate_specifications(family: Family, features: Features[str], seed: int) -> Iterator[Specification]:
    """Yield specifications without end: random and ill-conditioned in turn, until the latter run out."""
    random = generate_well_conditioned(family, features, seed)
    for ill_conditioned in list_ill_conditioned(family, frozenset(features)):
        yield next(random)
        yield ill_conditioned
    yield from random


@cache
def list_ill_conditioned(family: Family, features: frozenset[str]) -> list[Specification]:
    """Return `fixed_count` specifications for each ill-conditioned level, taking the levels in turn."""
    options = get_supported_options(family, features)
    settings = [
        (repetition, option, level)
        for option, levels in options.items()
        for level, choice in levels.items()
        for repetition in range(choice.fixed_count)
    ]
    settings.sort(key=itemgetter(0))
    coverage, rng = PairCoverage(options), np.random.default_rng(0)
    return [
        draw_sizes(family, rng) | coverage.complete(rng, {option: level}) for _, option, level in settings
    ]


def generate_well_conditioned(family: Family, features: Features[str], seed: int) -> Iterator[Specification]:
    options = get_supported_options(family, features)
    coverage, large_settings = PairCoverage(options), cycle(family.large_settings)
    for index in count():
        rng = np.random.default_rng([seed, index, family is MIXED])
        if "large" in features and index % family.large_interval == 2:
            initial = replace_unsupported(next(large_settings), options)
        else:
            initial = coverage.choose_pair(rng)
        levels = coverage.complete(rng, initial)
        for _ in range(MAX_DRAWS):
            specification = draw_sizes(family, rng) | levels
            with suppress_warnings():
                is_accepted = is_well_conditioned(make_reference(make_case(specification)).fit)
            if is_accepted:
                yield specification
                break


def draw_sizes(family: Family, rng: Generator) -> dict[str, Level]:
    """Return a value for each size, and a seed for the data."""
    sizes = {
        name: int(rng.integers(size.minimum, size.usual_maximum + 1)) for name, size in family.sizes.items()
    }
    return {**sizes, "seed": int(rng.integers(10**6))}


def replace_unsupported(settings: Specification, options: Options) -> dict[str, Level]:
    """Return `settings` with the simplest level in place of any that is not among `options`."""
    return {
        key: value if key not in options or value in options[key] else next(iter(options[key]))
        for key, value in settings.items()
    }
