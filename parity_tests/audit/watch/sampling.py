"""Select the fits and calls of a loop that get a full check although they have no known risk.

No choice is random.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

INITIAL_FIT_COUNT = 60  # this many fits at a call site are all selected
GROWTH_FACTOR = 1.2  # after those, the ratio between the numbers of consecutive selected fits
FITS_PER_SIGNATURE = 3  # the first fits of each signature are selected wherever they occur


@dataclass
class Sampler:
    """The sampling state of one function at one call site."""

    call_count: int = 0
    next_number: float = 0
    signature_counts: Counter[Hashable] = field(default_factory=Counter)
    # The screen passed a fit with one of these signatures, but its full check did not find it correct.
    unreliable_signatures: set[Hashable] = field(default_factory=set)

    def select_call(self, signature: Hashable) -> bool:
        """Return whether call number `call_count`, which has this `signature`, is in the sample."""
        self.signature_counts[signature] += 1
        if self.call_count <= INITIAL_FIT_COUNT or self.call_count >= self.next_number:
            self.next_number = self.call_count * GROWTH_FACTOR
            return True
        return (
            self.signature_counts[signature] <= FITS_PER_SIGNATURE or signature in self.unreliable_signatures
        )
