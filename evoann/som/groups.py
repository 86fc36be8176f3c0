"""Joining patches of nodes into clusters."""

from itertools import pairwise

import numpy as np

from evoann.som.patches import FAINT_CONTACT, SMALLEST_PATCH
from evoann.som.sample import Sample
from evoann.som.valleys import (
    has_local_valley,
    has_straight_valley,
    has_winding_gap,
    squared_lengths,
)

_FIRM_CONTACT = 0.5
"""Groups that share so many rows can overlap, but no gap winds between them."""

Pair = tuple[int, int]


class Groups:
    """`owner` (patches,) is each patch's group, which goes by the number of one of its patches."""

    def __init__(self, sample: Sample, patch_of_row: np.ndarray, contacts: np.ndarray) -> None:
        self.owner = np.arange(len(contacts))
        order = np.argsort(patch_of_row.astype(np.int16), kind="stable")
        starts = np.searchsorted(patch_of_row[order], self.owner)
        self._total, blurred = len(order), sample.blurred.take(order, axis=0)
        self._rows = [blurred[a:b] for a, b in pairwise([*starts, len(order)])]
        self._patch_sizes = np.bincount(patch_of_row)
        self._sizes = self._patch_sizes.astype(float)
        sums = np.add.reduceat(sample.rows.take(order, axis=0), starts, dtype=np.float64)
        self._centres = centres = (sums / self._sizes[:, None]).astype(np.float32)
        self._distances = np.array([squared_lengths(centres - centre) for centre in centres])
        self._patch_contacts, self._contacts = contacts, contacts.copy()
        self._parted = np.eye(len(contacts), dtype=bool)
        self._past_groups: list[np.ndarray] = []

    def join_until_valleys(self) -> None:
        self._join_touching()
        while pairs := self._nearest_untested():
            if any(self._try_joining(*pair) for pair in pairs):
                self._join_touching()

    def make(self, count: int) -> None:
        """Join the closest groups, or cut the loosest, until there are `count`."""
        surplus = len(np.unique(self.owner)) - count
        self._parted[:] = False
        for _ in range(surplus):
            nearest = self.owner[list(divmod(self._apart().argmin(), len(self.owner)))]
            self._join(*self._strongest() or nearest)
        for _ in range(-surplus):
            self._cut()

    def borders(self) -> list[Pair]:
        """The pairs of groups that really touch."""
        contacts = np.zeros_like(self._contacts)
        np.add.at(contacts, (self.owner[:, None], self.owner), self._patch_contacts)
        return [(a, b) for a, b in np.argwhere(np.triu(contacts, 1) >= FAINT_CONTACT)]

    def _strongest(self) -> Pair | None:
        """Of the pairs not known to be parted, that with the most contact for its sizes."""
        strength = np.where(self._parted, 0, self._contacts) / self._sizes / self._sizes[:, None]
        a, b = divmod(int(strength.argmax()), len(self.owner))
        return (a, b) if strength[a, b] else None

    def _join_touching(self) -> None:
        while pair := self._strongest():
            self._try_joining(*pair)

    def _try_joining(self, a: int, b: int) -> bool:
        if self._parted[a, b] or self._has_valley(a, b):
            self._parted[a, b] = self._parted[b, a] = True
            return False
        self._join(a, b)
        return True

    def _nearest_untested(self) -> list[Pair]:
        """A group that shares no rows is still tested against its nearest neighbour."""
        apart = self._apart()
        order = np.argsort(apart.min(axis=1), kind="stable")
        _, firsts = np.unique(self.owner[order], return_index=True)
        patches = order[np.sort(firsts)]
        pairs = zip(self.owner[patches], self.owner[apart[patches].argmin(axis=1)], strict=True)
        return [pair for pair in pairs if not self._parted[pair]]

    def _apart(self) -> np.ndarray:
        return np.where(self.owner[:, None] == self.owner, np.inf, self._distances)

    def _members(self, group: int) -> np.ndarray:
        return (self.owner == group).nonzero()[0]

    def _has_valley(self, a: int, b: int) -> bool:
        first, second = self._rows[a], self._rows[b]
        if min(len(first), len(second)) < SMALLEST_PATCH:
            return False
        if has_straight_valley(first, second, self._total):
            return True
        if self._contacts[a, b] >= _FIRM_CONTACT:
            return False
        if has_local_valley(first, second, self._meeting_point(a, b), self._total):
            return True
        return self._contacts[a, b] < FAINT_CONTACT and has_winding_gap(first, second, self._total)

    def _meeting_point(self, a: int, b: int) -> np.ndarray:
        first, second = self._members(a), self._members(b)
        closeness = self._patch_contacts[first[:, None], second]
        if not closeness.any():
            closeness = -self._distances[first[:, None], second]
        p, q = divmod(closeness.argmax(), len(second))
        return (self._centres[first[p]] + self._centres[second[q]]) / 2

    def _join(self, a: int, b: int) -> None:
        contacts, sizes, rows = self._contacts, self._sizes, self._rows
        self._past_groups += [self.owner == a, self.owner == b]
        self.owner[self.owner == b] = a
        rows[a], rows[b] = np.concatenate([rows[a], rows[b]]), np.empty(0)
        sizes[a] += sizes[b]
        contacts[a] = contacts[:, a] = contacts[a] + contacts[b]
        contacts[b] = contacts[:, b] = contacts[a, a] = 0
        self._parted[a] = self._parted[:, a] = self.owner == a

    def _cut(self) -> None:
        """Of all that was ever a group, set apart the one whose ties are weakest for its size."""
        past, patch_sizes = np.array(self._past_groups), self._patch_sizes
        inside = self.owner == self.owner[past.argmax(axis=1), None]
        parts, rests = inside & past, inside & ~past
        ties = (np.einsum("gp,pq->gq", parts, self._patch_contacts) * rests).sum(axis=1)
        a, b = ((side * patch_sizes).sum(axis=1) for side in (parts, rests))
        weakest = (a * b / (a + b) / (ties + 1)).argmax()
        for side in parts[weakest], rests[weakest]:
            self.owner[side] = side.argmax()
