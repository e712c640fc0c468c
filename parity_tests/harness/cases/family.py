"""The options and sizes from which a family of cases is generated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from parity_tests.core.model import Case

type Level = str | int
type Specification = Mapping[str, Any]  # a level for each option, a number for each size, and a seed


class Choice(NamedTuple):
    weight: float  # how often a random case has this level: 0 for one that is ill conditioned
    features: str = ""  # those that a subject must support to be given it, separated by spaces
    fixed_count: int = 0  # of an ill-conditioned level: how many cases have it, the same under every seed


class Size(NamedTuple):
    minimum: int
    usual_maximum: int
    maximum: int


@dataclass(frozen=True, eq=False)
class Family:
    options: Mapping[str, Mapping[Level, Choice]]  # each option's levels, simplest first
    sizes: Mapping[str, Size]
    large_settings: Sequence[Specification]  # of a few cases that are as large as real data
    large_interval: int  # one in this many random cases is large
    make_case: Callable[[str, Specification], Case]
