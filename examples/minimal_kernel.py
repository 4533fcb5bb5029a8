"""The minimal kernel classifier against the standard SVM, with C and gamma chosen inside the folds."""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate

from mpsvm import ConstantClassifierWarning, KernelSVM, MinimalKernelSVM, datasets

SETS = ["ionosphere", "cleveland", "bupa", "pima", "tic-tac-toe", "mushroom"]
BASIS = 400  # the minimal classifier picks its kernel functions from at most this many rows


def nested(estimator, prices, X, y, folds, jobs):
    grid = {"C": prices, "gamma": np.array([0.03, 0.2, 1]) / X.shape[1]}
    search = GridSearchCV(estimator, grid, cv=StratifiedKFold(3, shuffle=True, random_state=1))
    outer = StratifiedKFold(folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConstantClassifierWarning):  # the grid's weak corner
        result = cross_validate(search, X, y, cv=outer, return_estimator=True, n_jobs=jobs)
    fits = [search.best_estimator_ for search in result["estimator"]]
    return {
        "accuracy %": 100 * result["test_score"].mean(),
        "kernel functions": np.mean([len(fit.basis_) for fit in fits]),
        "active rows": np.mean([len(fit.support_) for fit in fits]),
        "solves": np.mean([fit.n_iter_ for fit in fits]) if isinstance(estimator, MinimalKernelSVM) else np.nan,
        "prediction ms": 1000 * np.median(result["score_time"]),
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--rows", type=int, help="use at most this many rows of each set")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args(arguments)

    minimal = MinimalKernelSVM(standardize=True, basis=BASIS, random_state=0)
    methods = {"minimal": (minimal, [0.3, 1, 5]), "standard": (KernelSVM(standardize=True), [1, 10, 100])}
    results = {}
    for name in options.sets:
        bunch = datasets.load(name)
        rows = np.random.default_rng(0).permutation(len(bunch.target))[: options.rows]
        X, y = np.asarray(bunch.data)[rows], bunch.target[rows]
        for method, (estimator, prices) in methods.items():
            results[name, method] = nested(estimator, prices, X, y, options.folds, options.jobs)

    table = pd.DataFrame(results).T
    ours, standard = (table.xs(method, level=1) for method in methods)
    print(f"Means over {options.folds} folds, standardised, with nested parameters\n")
    print(table.round(1).to_string(na_rep=""))
    print(f"\nMean difference in accuracy, points: {(ours - standard)['accuracy %'].mean():+.2f}")
    print(f"Mean saving in kernel functions, %: {100 * (1 - ours / standard)['kernel functions'].mean():.1f}")


if __name__ == "__main__":
    main()
