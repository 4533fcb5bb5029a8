"""Many classes as several two-class problems.

A code has a row for each class and a column for each problem. It holds the class's side in that problem: +1,
-1, or 0 if the class takes no part.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import hadamard

from mpsvm.arrays import Array

MOST_FOR_EXHAUSTIVE = 7


def code_for(classes: int, scheme: str) -> Array:
    """In each pair of "ovo", as in any two-class fit, the later class is the positive one."""
    if classes > 2 and scheme == "ovr":
        return 2 * np.eye(classes, dtype=int) - 1
    if classes > 2 and scheme == "ecoc":
        return _exhaustive_code(classes) if classes <= MOST_FOR_EXHAUSTIVE else _hadamard_code(classes)
    code = np.zeros((classes, classes * (classes - 1) // 2), int)
    for problem, (first, second) in enumerate(combinations(range(classes), 2)):
        code[first, problem], code[second, problem] = -1, 1
    return code


def _exhaustive_code(classes: int) -> Array:
    """Every way to split the classes in two, with the smaller side positive."""
    sides = [side for size in range(1, classes // 2 + 1) for side in combinations(range(classes), size)]
    once = [side for side in sides if 2 * len(side) < classes or 0 in side]
    return np.array([[1 if label in side else -1 for side in once] for label in range(classes)])


def _hadamard_code(classes: int) -> Array:
    """n - 1 problems, for the least power of two n >= classes. Any two code words differ in n / 2 of them."""
    return -hadamard(1 << (classes - 1).bit_length())[:classes, 1:]


def class_scores(decisions: Array, code: Array) -> Array:
    """One score for each class, from one decision value for each problem. The highest score wins.

    Against the rest, a class's score is its own decision value. Otherwise it is the count of problems won,
    plus the summed decision values squeezed into (-1/3, 1/3), so that they decide only between equal counts.
    """
    if np.array_equal(code, code_for(len(code), "ovr")):
        return decisions
    wins = (np.sign(decisions) @ code.T + np.abs(code).sum(axis=1)) / 2
    confidence = decisions @ code.T
    return wins + confidence / (3 * (1 + np.abs(confidence)))
