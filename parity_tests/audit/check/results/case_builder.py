"""Collects the parts of a case while a results object is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from parity_tests.core.model import Array


@dataclass
class CaseBuilder:
    fields: dict[str, Any] = field(default_factory=dict)  # keyword arguments of Case
    excluded_ids: set[str] = field(default_factory=set)
    fixed_ratios: tuple[Array, ...] | None = None
    notes: list[str] = field(default_factory=list)

    def exclude_quantities(self, ids: Iterable[str], note: str) -> None:
        """Exclude `ids` from the check. `note` is the sentence that tells the user."""
        self.excluded_ids.update(ids)
        self.notes.append(note)
