import numpy as np


def G(rows, features, classes):
    """Overlapping normal classes, in a line."""
    X, y = np.random.RandomState(0).randn(rows, features), np.arange(rows) % classes
    X[:, 0] += 1.5 * y
    return X, y
