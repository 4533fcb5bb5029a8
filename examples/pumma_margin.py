"""PUMMA reaches 99% of the best soft margin: on a9a, and on mnist-5k (0 against the rest) with a polynomial kernel."""

import argparse
import time

import numpy as np

from mpsvm import PUMMA, KernelSVM, NewtonSVM, datasets
from mpsvm.kernels import Polynomial


def report(title, clf, X, y, best):
    clf.fit(X[:200], y[:200])  # compiles
    start = time.perf_counter()
    clf.fit(X, y)
    print(
        f"{title}, {len(y)} rows: {100 * clf.margin_ / best:.2f}% of the best margin, "
        f"after {clf.n_updates_:,} updates in {clf.n_iter_:,} passes and {time.perf_counter() - start:.2f} s"
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="the most to take from each data set")
    rows = parser.parse_args(arguments).rows

    # For p = 2, MaxMarginSVM's model is NewtonSVM's with a free intercept, and that has the faster solver.
    a9a = datasets.load("a9a")
    X, y = a9a.data[:rows], a9a.target[:rows]
    best = (2 * NewtonSVM(C=0.1, penalize_intercept=False).fit(X, y).objective_) ** -0.5
    report("a9a, C = 0.1", PUMMA(C=0.1, delta=0.01), X, y, best)

    # With a kernel, it is the hard margin once 1/C is added to the diagonal.
    mnist, kernel = datasets.load("mnist-5k"), Polynomial(gamma=0.01, degree=5, coef0=1)
    drawn = np.random.default_rng(0).permutation(len(mnist.target))[:rows]
    X, y = mnist.data[drawn] / 255, mnist.target[drawn] == 0
    best = (-2 * KernelSVM(kernel="precomputed", C=np.inf).fit(kernel(X, X) + np.eye(len(y)), y).objective_) ** -0.5
    report("mnist-5k, C = 1, degree 5", PUMMA(kernel=kernel, delta=0.01), X, y, best)


if __name__ == "__main__":
    main()
