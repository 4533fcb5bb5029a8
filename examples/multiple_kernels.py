"""Combine one kernel for each view of the mfeat digits, as in Gönen and Alpaydın (JMLR 12, 2011, Tables 11 to 14)."""

import argparse

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from mpsvm import KernelSVM, MultipleKernelSVM, WarmGridSearchCV, datasets
from mpsvm.kernels import Linear

VIEWS = {4: ["fou", "kar", "pix", "zer"], 6: ["fou", "kar", "pix", "zer", "fac", "mor"]}
TASKS = [("even-odd", 4), ("even-odd", 6), ("small-large", 4), ("small-large", 6)]
PUBLISHED = {  # for "convex" the paper's SimpleMKL, and for "quadratic" its NLMKL with p = 1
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


def accuracy(estimator, grid, X, y, repeats):
    """The mean test accuracy of the models fitted on the training folds, with the parameters that validate best."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=repeats, random_state=0)
    best = WarmGridSearchCV(estimator, grid, cv=folds, refit=False).fit(X, y).best_params_
    fits = (clone(estimator).set_params(**best).fit(X[rows], y[rows]) for rows, _ in folds.split(X, y))
    return 100 * np.mean([fit.score(X_test, y_test) for fit in fits])


def main(every=1, repeats=5, methods=tuple(PUBLISHED)):
    mfeat = datasets.load("mfeat")
    X, digits = mfeat.data[::every], mfeat.target[::every]
    labels = {"even-odd": digits % 2, "small-large": digits // 5}
    print(f"Test accuracy % (published) on {len(X)} rows. Parameters are chosen by {repeats} x 2 folds of the rest.\n")
    print(f"{'':<20}" + "".join(f"{f'{task}, {count} views':>22}" for task, count in TASKS))
    for method in methods:
        print(f"{method:<20}", end="")
        for (task, count), published in zip(TASKS, PUBLISHED[method], strict=True):
            estimator, grid = candidates(method, [mfeat.views[name] for name in VIEWS[count]])
            measured = accuracy(estimator, grid, X, labels[task], repeats)
            print(f"{f'{measured:.2f} ({published:.2f})':>22}", end="", flush=True)
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every n-th row")
    parser.add_argument("--repeats", type=int, default=5, help="of the two-fold cross-validation")
    parser.add_argument("--methods", nargs="+", default=list(PUBLISHED), choices=list(PUBLISHED))
    main(**vars(parser.parse_args()))
