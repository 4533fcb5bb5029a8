"""The approximate large margin algorithm (Gentile, 2001)."""

from math import sqrt

from mpsvm.modelling.parameters import TWO_OR_MORE
from mpsvm.online.rule_classifier import ApproximateMargin
from mpsvm.online.space import (
    Block,
    Memory,
    Space,
    compiled,
    drive,
    hold,
    inlined,
    move,
    score,
    shorten,
    softness,
    widen,
)


@inlined
def update(s: Space, i: int, y: float) -> None:
    p, delta, k = s.me.p, s.me.delta, s.me.updates + 1
    length = _length(widen(s, i), s.me.radius, softness(s, i), p)
    rate = sqrt(2 / ((p - 1) * k))
    if length > 0 and delta * y * score(s, i) <= (1 - delta) * 2 * (p - 1) * rate * length:  # √(8 (p - 1) / k)
        hold(s, 0, i, y)
        move(s, 1.0, rate / length)
        shorten(s)


@inlined
def _length(x: float, radius: float, softness: float, p: float) -> float:
    """‖x̂‖ₚ, from ‖x‖ₚ, R and the square of the extra feature."""
    if p == 2:
        return sqrt(x * x + radius * radius + softness)
    unit = max(radius, sqrt(softness), 1e-300)
    return unit * ((x / unit) ** p + (radius / unit) ** p + (sqrt(softness) / unit) ** p) ** (1 / p)


@compiled
def _run(X: Block, memory: Memory, start: int, stop: int, passes: int) -> None:
    drive(update, X, memory, start, stop, passes)


class ALMA(ApproximateMargin):
    """A p-norm perceptron on rows of unit length, whose steps and required margin both shrink as 1/√updates.

    The intercept is the weight of a constant feature R, the largest ‖x‖ₚ. `fit` ends with at least 1 - delta of
    the best margin of the scaled rows in that larger space.

    Parameters
    ----------
    p : float
        The norm of the margin, 2 or more. A kernel needs 2.
    delta : float
        The share of the margin to give up. `OnlineClassifier` describes the other parameters.

    Examples
    --------
    >>> ALMA(C=float("inf")).fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[2], [3]])
    array([0, 1])
    """

    p: float = 2.0
    max_iter: int = 100_000
    checks = {"p": TWO_OR_MORE}
    _run = staticmethod(_run)
    _can_get_stuck = False
