"""A forest as plain arrays, which are small, and predict without the library that grew them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clinfw.stats.arrays import Array

BLOCK_CELLS = 2**18


def grow(
    x: Array, y: Array, weights: Iterable[Array], *, min_leaf: int, tried: int, random_cuts: bool, seed: int
) -> list[Any]:
    """A tree for each vector of `weights`, trying `tried` features at each split. Its values are shares of events.

    Squared error splits a binary outcome as Gini's index does, and spares each tree a classifier's checks of `y`.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    x, y = single_precision(x), y.astype(float)
    tree = DecisionTreeRegressor(
        splitter="random" if random_cuts else "best",
        min_samples_leaf=min_leaf,
        max_features=tried,
        random_state=np.random.RandomState(seed),
    )
    # On a small table, checking takes longer than growing.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return [tree.fit(x, y, None if (counts == 1).all() else counts, check_input=False).tree_ for counts in weights]


def single_precision(x: Array) -> Array:
    """Features as trees are grown on them, column by column."""
    with np.errstate(over="ignore"):
        x = np.asfortranarray(x, np.float32)
    if not np.isfinite(x).all():
        raise ValueError("trees need finite features, within the range of single precision.")
    return x


def flatten(trees: Sequence[Any], value: Callable[[Array], Array]) -> dict[str, Array]:
    """From scikit-learn's `tree_` objects. `value` picks what to keep of the leaves' values."""
    sizes, lefts = np.array([tree.node_count for tree in trees]), [tree.children_left for tree in trees]
    roots = sizes.cumsum() - sizes
    children = np.column_stack([np.concatenate(lefts), np.concatenate([tree.children_right for tree in trees])])
    values = [value(tree.value[left < 0]) for tree, left in zip(trees, lefts, strict=True)]
    return {
        "roots": roots,
        "children": np.where(children[:, :1] < 0, -1, children + roots.repeat(sizes)[:, None]).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "values": np.concatenate(values).astype(np.float32),
    }


def average(forest: Mapping[str, Array], x: Array, values: Array) -> Array:
    """The mean over the trees of `values` [leaves, ...] at each row's leaves."""
    roots, children, x = forest["roots"], forest["children"], x.astype(np.float32)  # as the trees were grown
    leaf_number, total = (children[:, 0] < 0).cumsum() - 1, np.zeros((len(x), *values.shape[1:]))
    for some in np.array_split(roots, min(len(roots), -(-len(roots) * total.size // BLOCK_CELLS))):
        nodes = leaves(forest, x, some)
        total += values[leaf_number[nodes]].reshape(len(some), *total.shape).sum(axis=0, dtype=float)
    return total / len(roots)


def leaves(forest: Mapping[str, Array], x: Array, roots: Array) -> Array:
    """The node at which each row of `x`, in single precision, ends: for the first of these trees, then the next."""
    children, nodes = forest["children"], roots.repeat(len(x))
    moving = np.arange(len(nodes))
    while len(moving := moving[children[nodes[moving], 0] >= 0]):
        at = nodes[moving]
        right = x[moving % len(x), forest["feature"][at]] > forest["threshold"][at]
        nodes[moving] = children[at, right.astype(int)]
    return nodes
