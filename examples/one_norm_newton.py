"""The 1-norm SVM by Newton's method, beside Tables 1 and 2 of Mangasarian (JMLR 7, 2006)."""

import warnings

import numpy as np
from common import Table, accuracy, main, rows_of, stratified
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit

from mpsvm import OneNormSVM

QUICK = {"folds": 2, "step": 6}
SETS = ("ionosphere", "bupa", "pima", "cleveland", "housing")
METHODS = ["here", "LPNewton", "NLPSVM", "CPLEX"]
PUBLISHED = {  # accuracy in %, and features or kernel functions used, for the paper's three methods
    ("ionosphere", "linear"): [(87.1825, 9.6), (83.8016, 20.6), (85.4841, 25.1)],
    ("bupa", "linear"): [(67.563, 5.2), (67.916, 5.9), (67.2941, 6.0)],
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
    search = GridSearchCV(clf, grid, cv=StratifiedShuffleSplit(1, test_size=0.1, random_state=0), error_score="raise")
    for train, test in stratified(folds).split(X, y):
        newton = search.fit(X[train], y[train]).best_estimator_
        exact = clone(newton).set_params(solver="auto").fit(X[train], y[train])
        used = len(newton.basis_) if kernel == "rbf" else np.count_nonzero(newton.coef_)
        yield accuracy(newton, X[test], y[test]), used, abs(newton.objective_ / exact.objective_ - 1)


def run(sets=SETS, folds=10, step=2):
    """step: between the grids' powers of 2."""
    accuracies, weights = {}, {}
    for (name, kernel), published in PUBLISHED.items():
        if name in sets:
            with warnings.catch_warnings(record=True, action="always") as caught:  # the grid's corners warn
                found = np.array([*nested(*rows_of(name), kernel, folds, step)])
            right, used = np.transpose([found.mean(axis=0)[:2], *published])
            uncertified = sum(warning.category is ConvergenceWarning for warning in caught)
            checks = {"worst gap": found[:, 2].max(), "uncertified": uncertified}
            accuracies[name, kernel] = dict(zip(METHODS, right, strict=True)) | checks
            weights[name, kernel] = dict(zip(METHODS, used, strict=True))
    protocol = (
        f"Means over {folds} folds, standardised, with nested parameters chosen on a tenth of the training rows, "
        "beside the methods of Mangasarian (2006). The paper does not state its scaling, or housing's threshold."
    )
    note = (
        "The gap is the relative distance of a chosen fit's objective from the LP engine's. "
        "The last column counts the fits, over all the grids, that were not certified optimal."
    )
    return {
        "accuracy": Table(accuracies, ["data", "kernel"], f"Accuracy in %. {protocol} {note}", 1, {"worst gap": ".0e"}),
        "weights": Table(weights, ["data", "kernel"], f"Features or kernel functions used. {protocol}"),
    }


if __name__ == "__main__":
    main(run, QUICK)
