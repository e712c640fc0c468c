"""Every quantity that can be compared."""

from fnmatch import fnmatchcase
from functools import cache

from parity_tests.core.model import InputError, Quantity, Tag, suggest_name
from parity_tests.harness.quantities import linear, mixed

TOPICS: dict[str, list[Quantity]] = {**linear.TOPICS, **mixed.TOPICS}
LINEAR = {quantity.id: quantity for topic in linear.TOPICS.values() for quantity in topic}
MIXED = {quantity.id: quantity for topic in mixed.TOPICS.values() for quantity in topic}
CATALOGUE: dict[str, Quantity] = {**LINEAR, **MIXED}

OPTIMUM = MIXED["lmm.optimum"]  # checks the optimiser; the other mixed quantities check the formulas


@cache
def select_quantities(patterns: str | None) -> dict[str, Quantity]:
    """Return the quantities that match a user's `patterns`: ids with wildcards, separated by commas."""
    selected_ids = set[str]()
    for pattern in map(str.strip, ("*" if patterns is None else patterns).split(",")):
        if not (ids := [id for id in CATALOGUE if fnmatchcase(id, pattern)]):
            raise InputError(f"no quantity matches {pattern!r}; {suggest_name(pattern, CATALOGUE)}")
        selected_ids.update(ids)
    return {id: quantity for id, quantity in CATALOGUE.items() if id in selected_ids}


def find_tagged_ids(tags: Tag) -> frozenset[str]:
    """Return the ids of the quantities that have at least one of `tags`."""
    return frozenset(id for id, quantity in CATALOGUE.items() if quantity.tags & tags)
