"""Gradient boosting of the log loss on binned features (Ke et al., 2017).

It grows the trees of scikit-learn's HistGradientBoostingClassifier, which has no public way to hand them over.
"""

import math
from types import SimpleNamespace
from typing import Any

import attrs
import numpy as np

from clinfw.stats import trees
from clinfw.stats.arrays import Array, expit, logit

LEAST_HESSIAN = 1e-3  # on each side of a split
GRADIENT, HESSIAN, ROWS = range(3)  # what a histogram sums


def bin_edges(column: Array, bins: int) -> Array:
    """Midway between the values if there are few, or else at quantiles. A value on an edge is in the lower bin."""
    values = np.unique(column)
    if len(values) <= bins:
        return (values[:-1] + values[1:]) / 2
    return np.unique(np.percentile(column, np.linspace(0, 100, bins + 1)[1:-1], method="averaged_inverted_cdf"))


class BinnedFeatures:
    def __init__(self, x: Array, bins: int) -> None:
        from scipy.sparse import csr_array

        x = trees.single_precision(x).astype(float)
        self.edges = [bin_edges(column, bins) for column in x.T]
        self.codes = np.array([np.searchsorted(*pair) for pair in zip(self.edges, x.T, strict=True)], np.uint8)
        # A column for each bin of each feature, so that one product gives all of a node's histograms.
        self.shape = len(self.edges), 1 + max(map(len, self.edges))
        columns = self.codes.T + np.arange(self.shape[0], dtype=np.int32) * self.shape[1]
        starts = np.arange(0, x.size + 1, x.shape[1], dtype=np.int32 if x.size < 2**31 else np.int64)
        cells: Any = np.ones(x.size), columns.ravel(), starts
        self.one_hot = csr_array(cells, (len(x), math.prod(self.shape)))

    def sums_up_to(self, rows: Array, terms: Array) -> Array:
        """The sums of these rows' `terms` in each bin and those below it, [terms, features, bins]."""
        sums = self.one_hot.T @ terms if len(rows) == len(terms) else self.one_hot[rows].T @ terms[rows]
        return np.ascontiguousarray(sums.T).reshape(-1, *self.shape).cumsum(axis=2)

    def divide(self, sums: Array, left: Array, right: Array, terms: Array) -> tuple[Array, Array]:
        """A node's `sums` for each side of its split. Only the smaller side is summed anew."""
        if len(left) <= len(right):
            left_sums = self.sums_up_to(left, terms)
            return left_sums, sums - left_sums
        right_sums = self.sums_up_to(right, terms)
        return sums - right_sums, right_sums


@attrs.define
class _Node:
    """It starts as a leaf."""

    children_left: int = -1
    children_right: int = -1
    feature: int = 0
    threshold: float = 0.0
    value: float = 0.0


@attrs.frozen(eq=False)
class _Tree:
    """As it grows, with what it is grown on."""

    binned: BinnedFeatures
    terms: Array
    log_odds: Array
    nodes: list[_Node] = attrs.Factory(list)


@attrs.frozen(kw_only=True)
class Booster:
    max_depth: int
    learning_rate: float
    feature_share: float  # tried at each split
    min_leaf: int
    l2: float
    rng: np.random.Generator

    def fit(self, binned: BinnedFeatures, y: Array, weights: Array, rounds: int) -> dict[str, Any]:
        """A forest, whose trees add up to the log-odds less `offset`."""
        offset = float(logit(np.average(y, weights=weights)))
        log_odds, terms, grown = np.full(len(y), offset), np.ones((len(y), 3)), []
        for _ in range(rounds):
            risk = expit(log_odds)
            terms[:, GRADIENT], terms[:, HESSIAN] = weights * (risk - y), weights * risk * (1 - risk)
            grown.append(self._grow(binned, terms, log_odds))
        return trees.flatten(grown, lambda leaves: leaves) | {"offset": offset}

    def _grow(self, binned: BinnedFeatures, terms: Array, log_odds: Array) -> SimpleNamespace:
        """One tree, in the shape of scikit-learn's. Its leaves' values are added to `log_odds`."""
        tree, all_rows = _Tree(binned, terms, log_odds), np.arange(len(terms))
        root_sums = binned.sums_up_to(all_rows, terms)
        self._add_node(tree, all_rows, root_sums, root_sums[:, 0, -1], 0)
        columns = {field: np.array([getattr(node, field) for node in tree.nodes]) for field in attrs.fields_dict(_Node)}
        return SimpleNamespace(node_count=len(tree.nodes), **columns)

    def _add_node(self, tree: _Tree, rows: Array, sums: Array | None, totals: Array, depth: int) -> int:
        """With all below it, depth first, so that few histograms are held at once. Returns its number."""
        number, node = len(tree.nodes), _Node()
        tree.nodes.append(node)
        split = None if sums is None or len(rows) < 2 * self.min_leaf else self._best_split(sums, totals)
        if sums is None or split is None:
            node.value = -self.learning_rate * totals[GRADIENT] / (totals[HESSIAN] + self.l2 + 1e-15)
            tree.log_odds[rows] += node.value
            return number
        node.feature, last_bin = split
        node.threshold = tree.binned.edges[node.feature][last_bin]
        goes_left = tree.binned.codes[node.feature].take(rows) <= last_bin
        left, right = rows.compress(goes_left), rows.compress(~goes_left)
        may_split = depth + 1 < self.max_depth and max(len(left), len(right)) >= 2 * self.min_leaf
        left_sums, right_sums = tree.binned.divide(sums, left, right, tree.terms) if may_split else (None, None)
        left_totals = sums[:, node.feature, last_bin]
        node.children_left = self._add_node(tree, left, left_sums, left_totals, depth + 1)
        node.children_right = self._add_node(tree, right, right_sums, totals - left_totals, depth + 1)
        return number

    def _best_split(self, sums: Array, totals: Array) -> tuple[int, int] | None:
        """The feature, and the last bin on the left. None if no split lowers the loss."""
        features = np.arange(sums.shape[1])
        if self.feature_share < 1:
            features = self.rng.permutation(features)[: math.ceil(self.feature_share * len(features))]
        left = sums[:, features]
        right = totals[:, None, None] - left
        least = np.minimum(left, right)
        allowed = (least[ROWS] >= self.min_leaf) & (least[HESSIAN] >= LEAST_HESSIAN)
        if not allowed.any():
            return None
        gain = np.where(allowed, self._score(left) + self._score(right), 0)
        feature, last_bin = np.unravel_index(gain.argmax(), gain.shape)
        if gain[feature, last_bin] <= self._score(totals):
            return None
        # Empty bins tie with the one below, but for the rounding of a subtraction.
        rows = left[ROWS, feature]
        return int(features[feature]), int(np.searchsorted(rows, rows[last_bin]))

    def _score(self, sums: Array) -> Array:
        """Twice the fall in the loss from a Newton step."""
        return sums[GRADIENT] ** 2 / (np.maximum(sums[HESSIAN], LEAST_HESSIAN) + self.l2)
