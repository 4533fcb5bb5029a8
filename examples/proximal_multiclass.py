"""What balancing and Newton refinement do for the one-against-rest proximal SVM, beside the standard SVM."""

import argparse

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_validate

from mpsvm import ProximalSVM, TwoNormSVM, datasets

SETS = ["glass", "vowel", "vehicle", "segment"]
METHODS = {
    "plain": ProximalSVM(),
    "balanced": ProximalSVM(balance=True),
    "refined": ProximalSVM(refine=True),
    "both": ProximalSVM(balance=True, refine=True),
    "standard": TwoNormSVM(),
}
KERNELS = {"linear": {"C": 1}, "RBF": {"C": 10, "kernel": "rbf", "basis": 0.15, "random_state": 0}}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--folds", type=int, default=9, help="the smallest class of glass has 9 rows")
    options = parser.parse_args(arguments)

    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    accuracies, times = {}, {}
    for name in options.sets:
        bunch = datasets.load(name)
        X, y = np.asarray(bunch.data), bunch.target
        for kernel, settings in KERNELS.items():
            results = {
                method: cross_validate(clone(clf).set_params(standardize=True, **settings), X, y, cv=folds)
                for method, clf in METHODS.items()
            }
            accuracies[name, kernel] = {method: 100 * found["test_score"].mean() for method, found in results.items()}
            times[name, kernel] = {method: 1000 * np.median(found["fit_time"]) for method, found in results.items()}

    print(f"One against the rest, {options.folds} folds, standardised, with fixed parameters: C = 1 if linear,")
    print("else C = 10, gamma = 'scale' and a reduced kernel on 15% of the rows.")
    for title, table in ("Accuracy, %", accuracies), ("Milliseconds for a fit", times):
        print(f"\n{title}\n{pd.DataFrame(table).T.round(1)}")


if __name__ == "__main__":
    main()
