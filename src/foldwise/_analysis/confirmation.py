"""Claims that stand only if a second test makes them too."""

from typing import Any, NamedTuple

import numpy as np

from foldwise._utils.typing import PASSING, Bools


class Claims(NamedTuple):
    """What some tests claim: a difference, and with a margin a verdict on it.

    `confirmed` is None for a test that makes no claim, or that nothing has checked.
    """

    significant: Bools
    margin_verdicts: Any = None
    confirmed: Any = None

    def checked_by(self, other: "Claims | None") -> "Claims":
        """Return the claims that `other` makes as well, and where it refuses any."""
        if other is None:
            return self._replace(confirmed=np.full(len(self.significant), None))
        is_made, is_refused = self.significant, self.significant & ~other.significant
        if (verdicts := self.margin_verdicts) is not None:
            differ = (verdicts != "inconclusive") & (verdicts != other.margin_verdicts)
            # Equivalence includes non-inferiority, so both tests then make that claim.
            both_pass = np.isin([verdicts, other.margin_verdicts], PASSING).all(axis=0)
            is_made = is_made | (verdicts != "inconclusive")
            is_refused = is_refused | (differ & ~both_pass)
            shared = np.where(both_pass, "non-inferior", "unconfirmed").astype(object)
            verdicts = np.where(differ, shared, verdicts)
        confirmed = np.where(is_made, (~is_refused).astype(object), np.array(None))
        return Claims(self.significant & other.significant, verdicts, confirmed)
