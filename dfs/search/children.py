"""Bounds on the merits of all subsets that add one feature to a parent, kept up as the parent moves."""

import math

import numpy as np

from dfs.search.merit import Merit, fixed


class Children:
    """SU is never negative, so a child's merit with its unknown pairs taken as zero is an upper bound.

    Each feature holds the sum of its SUs with the first few members of the parent. That is all its state, so the cache
    of correlations is free to forget.
    """

    def __init__(self, merit: Merit) -> None:
        self._merit = merit
        self._correlations = merit.correlations
        self._parent: tuple[int, ...] = ()
        self._redundancy = 0
        self._n_known = np.zeros(len(merit.relevance), np.int64)
        self._sums = np.zeros(len(merit.relevance), np.int64)
        self._n_copies = np.zeros(len(merit.relevance), np.int64)

    def move_to(self, parent: tuple[int, ...], redundancy: int) -> None:
        """`redundancy` is the fixed-point sum over the pairs within `parent`."""
        n_shared = min(len(parent), len(self._parent))
        n_shared = next((turn for turn in range(n_shared) if parent[turn] != self._parent[turn]), n_shared)
        for turn in reversed(range(n_shared, len(self._parent))):
            columns = np.flatnonzero(self._n_known > turn)
            su = self._correlations.between(np.array([self._parent[turn]]), columns)
            self._add(columns, su, np.True_, -1)
        for turn in range(n_shared, len(parent)):
            columns = np.flatnonzero(self._n_known == turn)
            su = self._correlations.at_hand(np.array([parent[turn]]), columns)
            self._add(columns, su, ~np.isnan(su), 1)
        self._parent = parent
        self._redundancy = redundancy

    def fetch(self, columns: np.ndarray, ahead: np.ndarray) -> None:
        """Make the merits of some children exact, and count them against likely members to come."""
        turns = np.arange(self._n_known[columns].min(), len(self._parent))
        lacking = turns[:, None] >= self._n_known[columns]
        su = self._correlations.between(np.array(self._parent)[turns], columns, wanted=lacking, ahead=ahead)
        self._add(columns, su, lacking, 1)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """For each feature, the bound of its child, and how many of its pairs are unknown.

        A member, or a copy of one, has no child. Its bound is -inf.
        """
        return self._merits(self._sums), len(self._parent) - self._n_known

    def guesses(self) -> np.ndarray:
        """Likely merits: an unknown pair is taken to be like those within the parent."""
        size = len(self._parent)
        return self._merits(self._sums + (size - self._n_known) * (self._redundancy / max(math.comb(size, 2), 1)))

    def redundancy_with(self, column: int) -> int:
        """Of a child whose merit is exact."""
        return self._redundancy + int(self._sums[column])

    def _merits(self, sums: np.ndarray) -> np.ndarray:
        members = np.array(self._parent, np.int64)
        relevance = self._merit.relevance + self._merit.relevance[members].sum()
        merits = self._merit(len(members) + 1, relevance, sums + float(self._redundancy))
        merits[members] = -np.inf
        merits[self._n_copies > 0] = -np.inf
        return merits

    def _add(self, columns: np.ndarray, su: np.ndarray, wanted: np.ndarray | np.bool_, sign: int) -> None:
        """`su` is (members, columns)."""
        wanted = np.broadcast_to(wanted, su.shape)
        self._sums[columns] += sign * fixed(np.where(wanted, self._correlations.ruled(su), 0.0)).sum(axis=0)
        self._n_copies[columns] += sign * (wanted & (su > self._merit.max_redundancy)).sum(axis=0)
        self._n_known[columns] += sign * wanted.sum(axis=0)
