"""Objectives on every whole two-class set against plain CVXPY: python -m tests.benchmarks.agreement [SET ...]"""

import sys
import warnings

from tests.benchmarks.timing import header, row, verdict
from tests.solvers.test_real_data import ESTIMATORS, ROWS, SMALL, independent_optimum, loaded


def main(names):
    warnings.simplefilter("ignore")
    header("Data", "Standardised", *(make.__name__ for make in ESTIMATORS))
    worst = 0.0
    for name in names or [*SMALL, *ROWS]:
        X, y = loaded(name)
        for standardize in False, True:
            fits = [make(standardize=standardize).fit(X, y) for make in ESTIMATORS]
            errors = [abs(clf.objective_ / independent_optimum(clf, X, y) - 1) for clf in fits]
            worst = max(worst, *errors)
            row(name, standardize, *errors)
    return verdict("the largest relative difference", worst, 1e-6, at_least=False)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
