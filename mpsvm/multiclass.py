"""Many classes as several two-class problems.

A code has a row for each class and a column for each problem. It holds the class's side in that problem: +1,
-1, or 0 if the class takes no part.
"""

import numpy as np

from mpsvm.arrays import Array


def code_for(classes: int, scheme: str) -> Array:
    """In each pair of "ovo", as in any two-class fit, the later class is the positive one."""
    if classes > 2 and scheme == "ovr":
        return 2 * np.eye(classes, dtype=int) - 1
    first, second = np.triu_indices(classes, 1)
    identity = np.eye(classes, dtype=int)
    return identity[:, second] - identity[:, first]


def class_scores(decisions: Array, code: Array) -> Array:
    """One score for each class, from one decision value for each problem. The highest score wins.

    Against the rest, a class's score is its own decision value. Otherwise it is the count of problems won,
    plus the summed decision values squeezed into (-1/3, 1/3), so that they decide only between equal counts.
    """
    if code.shape[0] == code.shape[1] and code.all():
        return decisions
    wins = (np.sign(decisions) @ code.T + np.abs(code).sum(axis=1)) / 2
    confidence = decisions @ code.T
    return wins + confidence / (3 * (1 + np.abs(confidence)))
