"""Combine one kernel for each view of the mfeat digits, as in Gönen and Alpaydın (JMLR 12, 2011, Tables 11 to 14)."""

import numpy as np
from common import Table, accuracy, main
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from mpsvm import KernelSVM, MultipleKernelSVM, WarmGridSearchCV, datasets
from mpsvm.kernels import Linear

QUICK = {"every": 5, "repeats": 1}
VIEWS = {4: ["fou", "kar", "pix", "zer"], 6: ["fou", "kar", "pix", "zer", "fac", "mor"]}
TASKS = [("even-odd", 4), ("even-odd", 6), ("small-large", 4), ("small-large", 6)]
PUBLISHED = {
    "best single view": [95.96, 98.39, 90.54, 94.99],
    "views concatenated": [97.79, 98.24, 94.45, 97.69],
    "mean": [97.94, 98.09, 95.00, 97.67],
    "product": [96.43, 95.87, 96.51, 96.01],
    "convex": [97.87, 98.25, 94.84, 97.51],
    "quadratic": [98.67, 99.00, 98.64, 98.79],
}
CS = [0.01, 0.1, 1, 10, 100]


def candidates(method, views):
    """An estimator, and the grid that validation chooses from."""
    kernels = [Linear(columns=columns).normalized() for columns in views]
    if method == "best single view":
        return KernelSVM(standardize=True), {"C": CS, "kernel": kernels}
    if method == "views concatenated":
        return KernelSVM(kernel=Linear(columns=np.concatenate(views)).normalized(), standardize=True), {"C": CS}
    return MultipleKernelSVM(kernels=kernels, combine=method, standardize=True), {"C": CS}


def nested(estimator, grid, X, y, repeats):
    """The mean test accuracy of the models fitted on the training folds, with the parameters that validate best."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=repeats, random_state=0)
    best = WarmGridSearchCV(estimator, grid, cv=folds, refit=False, error_score="raise").fit(X, y).best_params_
    fits = (clone(estimator).set_params(**best).fit(X[rows], y[rows]) for rows, _ in folds.split(X, y))
    return np.mean([accuracy(fit, X_test, y_test) for fit in fits])


def run(methods=tuple(PUBLISHED), every=1, repeats=5):
    """every: take every n-th row. repeats: of the two-fold cross-validation."""
    mfeat = datasets.load("mfeat")
    X, digits = mfeat.data[::every], mfeat.target[::every]
    labels, results = {"even-odd": digits % 2, "small-large": digits // 5}, {}
    for method in methods:
        here, theirs = results[method, "here"], results[method, "published"] = {}, {}
        for (task, count), published in zip(TASKS, PUBLISHED[method], strict=True):
            estimator, grid = candidates(method, [mfeat.views[name] for name in VIEWS[count]])
            column = f"{task}, {count} views"
            here[column], theirs[column] = nested(estimator, grid, X, labels[task], repeats), published
    caption = (
        f"Test accuracy in % on a third of {len(X):,} mfeat digits, standardised, with nested parameters: "
        f"{repeats} x 2 folds of the rest choose them. The published figures are from JMLR 12 (2011), on 2,000 digits: "
        "SimpleMKL for convex, and NLMKL with p = 1 for quadratic."
    )
    return {"accuracy": Table(results, ["method", "source"], caption, 2)}


if __name__ == "__main__":
    main(run, QUICK)
