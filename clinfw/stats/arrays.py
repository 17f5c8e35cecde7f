"""Array types and elementary functions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Risks are held this far from 0 and 1 wherever a logarithm is taken, and nowhere else.
RISK_MARGIN = 1e-15


def logit(risk: Array) -> Array:
    held = np.clip(risk, RISK_MARGIN, 1 - RISK_MARGIN)
    return np.log(held) - np.log1p(-held)


def expit(score: Array) -> Array:
    # Written here because importing scipy.special would double the start-up time of the commands.
    return 1 / (1 + np.exp(-np.maximum(score, -700.0, dtype=float)))


def cloglog(risk: Array) -> Array:
    """The log of the cumulative hazard that gives this risk."""
    return np.log(-np.log1p(-np.clip(risk, RISK_MARGIN, 1 - RISK_MARGIN)))


def linear_predictor(x: Array, coef: Array) -> Array:
    """`coef @ x.T`. With one set of coefficients, equal rows get equal sums, and so stay tied in an AUC or a C.

    BLAS rounds a row by its place in the matrix. It is kept for the many candidates of a search, where it is faster.
    """
    if coef.ndim > 1 and len(coef) > 1:
        return coef @ x.T
    return np.einsum("c,rc->r", coef.reshape(x.shape[1]), x).reshape(*coef.shape[:-1], len(x))


def ratio(top: Array | float, bottom: Array | float) -> Array:
    """Divide, giving NaN and no warning where the denominator is zero."""
    return top / np.where(bottom == 0, np.nan, bottom)


def varies(mean: Array, sd: Array) -> Array:
    """Marks the columns that vary by more than rounding error."""
    return sd > np.maximum(1e-11 * np.abs(mean), 1e-14)


def distinct(codes: Array) -> int:
    """How many different values there are among integer codes."""
    return int(np.count_nonzero(np.bincount(codes)))


def renumber(codes: Array) -> Array:
    """Number the values from 0 as they first appear, so that renaming patients changes no result."""
    _, first, code = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[code]


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def column_blocks(x: Array) -> list[Array]:
    """Views that fit a processor's cache, so that work on a large matrix needs no second copy."""
    step = max(1, 2**17 // max(len(x), 1))
    return [x[:, j : j + step] for j in range(0, max(x.shape[1], 1), step)]


def present_means(x: Array) -> Array:
    """Each column's mean over the values that it has. NaN if it has none."""
    return ratio(np.nansum(x, axis=0), np.count_nonzero(~np.isnan(x), axis=0))
