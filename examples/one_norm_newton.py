"""The 1-norm SVM by Newton's method, beside Tables 1 and 2 of Mangasarian (JMLR 7, 2006)."""

import argparse
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit

from mpsvm import ConstantClassifierWarning, OneNormSVM, datasets

# Accuracy in %, and features or kernel functions used, for the paper's LPNewton, NLPSVM and CPLEX.
PUBLISHED = {
    ("ionosphere", "linear"): [(87.1825, 9.6), (83.8016, 20.6), (85.4841, 25.1)],
    ("bupa", "linear"): [(67.563, 5.2), (67.916, 5.9), (67.2941, 6)],
    ("pima", "linear"): [(75.0051, 4.6), (72.6692, 6.8), (75.2683, 5.8)],
    ("cleveland", "linear"): [(84.5287, 7.1), (84.1609, 7.5), (84.1609, 8.4)],
    ("housing", "linear"): [(83.2078, 7.7), (83.8078, 9.1), (84.3882, 10.5)],
    ("ionosphere", "rbf"): [(91.1587, 11.2), (89.4683, 18.5), (91.4683, 15.5)],
    ("bupa", "rbf"): [(70.6975, 25.5), (65.2521, 15.5), (69.2521, 17.3)],
    ("cleveland", "rbf"): [(82.8621, 5.6), (80.4368, 9.1), (81.8161, 11.8)],
}


def nested(X, y, kernel, folds, step):
    """For each fold: the accuracy, the weights used, and the objective's relative distance from the LP engine's."""
    grid = {"C": 2.0 ** np.arange(-12, 13, step)}
    clf = OneNormSVM(solver="newton", standardize=True)
    if kernel == "rbf":
        grid["gamma"] = 2.0 ** np.arange(-8, 1, step)
        clf.set_params(kernel="rbf", basis=0.1, random_state=0)
    search = GridSearchCV(clf, grid, cv=StratifiedShuffleSplit(1, test_size=0.1, random_state=0))
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y):
        newton = search.fit(X[train], y[train]).best_estimator_
        exact = clone(newton).set_params(solver="auto").fit(X[train], y[train])
        used = len(newton.basis_) if kernel == "rbf" else np.count_nonzero(newton.coef_)
        yield 100 * newton.score(X[test], y[test]), used, abs(newton.objective_ / exact.objective_ - 1)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[name for name, _ in PUBLISHED])
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--step", type=int, default=2, help="between the grids' powers of 2")
    options = parser.parse_args(arguments)

    print(f"Accuracy in % / weights used: means over {options.folds} folds, standardised, with nested parameters")
    print("chosen on a tenth of the training rows. The paper does not state its scaling, or housing's threshold.\n")
    print(f"{'':<20}{'here':>14}{'LPNewton':>14}{'NLPSVM':>14}{'CPLEX':>14}{'worst gap to LP':>18}")
    for (name, kernel), published in PUBLISHED.items():
        if name in options.sets:
            bunch = datasets.load(name)
            with warnings.catch_warnings(action="ignore", category=ConstantClassifierWarning):  # at the least C
                results = np.array([*nested(np.asarray(bunch.data), bunch.target, kernel, options.folds, options.step)])
            cells = [f"{accuracy:.1f} / {used:4.1f}" for accuracy, used in [results.mean(axis=0)[:2], *published]]
            print(f"{f'{name}, {kernel}':<20}{''.join(f'{cell:>14}' for cell in cells)}{results[:, 2].max():>18.0e}")


if __name__ == "__main__":
    main()
