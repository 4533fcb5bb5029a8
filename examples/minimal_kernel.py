"""The minimal kernel classifier against the standard SVM, with C and gamma chosen inside the folds."""

import warnings

import numpy as np
import pandas as pd
from common import Table, main, rows_of, stratified
from sklearn.model_selection import GridSearchCV, cross_validate

from mpsvm import ConstantClassifierWarning, KernelSVM, MinimalKernelSVM

QUICK = {"sets": ("ionosphere", "cleveland", "tic-tac-toe"), "rows": 200, "folds": 2}
SETS = ("ionosphere", "cleveland", "bupa", "pima", "tic-tac-toe", "mushroom")
BASIS = 400  # the minimal classifier picks its kernel functions from at most this many rows
METHODS = {  # each with its values of C
    "minimal": (MinimalKernelSVM(standardize=True, basis=BASIS, random_state=0), [0.3, 1, 5]),
    "standard": (KernelSVM(standardize=True), [1, 10, 100]),
}


def nested(estimator, prices, X, y, folds):
    grid = {"C": prices, "gamma": np.array([0.03, 0.2, 1]) / X.shape[1]}
    search = GridSearchCV(estimator, grid, cv=stratified(3, seed=1), error_score="raise")
    with warnings.catch_warnings(action="ignore", category=ConstantClassifierWarning):  # the grid's weak corner
        result = cross_validate(search, X, y, cv=stratified(folds), return_estimator=True, error_score="raise")
    fits = [search.best_estimator_ for search in result["estimator"]]
    return {
        "accuracy %": 100 * result["test_score"].mean(),
        "kernel functions": np.mean([len(fit.basis_) for fit in fits]),
        "active rows": np.mean([len(fit.support_) for fit in fits]),
        "LPs": np.mean([fit.n_iter_ for fit in fits]) if isinstance(estimator, MinimalKernelSVM) else np.nan,
        "prediction ms": 1000 * np.median(result["score_time"]),
    }


def run(sets=SETS, rows=None, folds=5):
    """rows: the most to take from each set."""
    results = {}
    for name in sets:
        X, y = rows_of(name, rows)
        results |= {(name, len(y), method): nested(*choice, X, y, folds) for method, choice in METHODS.items()}

    ours, standard = (pd.DataFrame(results).T.xs(method, level=2) for method in METHODS)
    summary = {
        "Difference in accuracy, points": {"mean": (ours - standard)["accuracy %"].mean()},
        "Saving in kernel functions, %": {"mean": 100 * (1 - ours / standard)["kernel functions"].mean()},
    }
    caption = (
        f"Means over {folds} folds, standardised, with nested parameters. "
        f"The minimal classifier has a basis of at most {BASIS} rows."
    )
    return {
        "comparison": Table(results, ["data", "rows", "method"], caption),
        "summary": Table(summary, ["measure"], f"Minimal against standard, over the {len(sets)} sets.", 2),
    }


if __name__ == "__main__":
    main(run, QUICK)
