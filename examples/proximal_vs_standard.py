"""The proximal and the Newton SVM against the standard one, in accuracy and in time."""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_validate

from mpsvm import KernelSVM, NewtonSVM, ProximalSVM, TwoNormSVM, datasets

SETS = ["wpbc", "ionosphere", "cleveland", "pima", "bupa", "tic-tac-toe", "mushroom", "ndc"]
REDUCED = {"kernel": "rbf", "basis": 200, "random_state": 0}
METHODS = {
    ("linear", "proximal"): ProximalSVM(standardize=True),
    ("linear", "Newton"): NewtonSVM(standardize=True),
    ("linear", "standard"): TwoNormSVM(standardize=True),
    ("RBF", "proximal"): ProximalSVM(standardize=True, **REDUCED),
    ("RBF", "Newton"): NewtonSVM(standardize=True, **REDUCED),
    ("RBF", "standard"): KernelSVM(standardize=True),
}


def rows_of(name, generated_rows):
    if name == "ndc":
        return datasets.make_ndc(generated_rows)
    bunch = datasets.load(name)
    return np.asarray(bunch.data), bunch.target


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--rows", type=int, default=20_000, help="of the generated set, ndc")
    parser.add_argument("--folds", type=int, default=10)
    options = parser.parse_args(arguments)

    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    accuracies, times = {}, {}
    for name in options.sets:
        X, y = rows_of(name, options.rows)
        results = {method: cross_validate(clf, X, y, cv=folds) for method, clf in METHODS.items()}
        accuracies[name] = {method: 100 * result["test_score"].mean() for method, result in results.items()}
        times[name] = {method: 1000 * np.median(result["fit_time"]) for method, result in results.items()}

    print(f"{options.folds} folds, standardised, with fixed parameters: C = 1, gamma = 'scale'.")
    print(f"The proximal and Newton RBF fits use a reduced kernel on at most {REDUCED['basis']} rows.")
    for title, table in ("Accuracy, %", accuracies), ("Milliseconds for a fit", times):
        print(f"\n{title}\n{pd.DataFrame(table).T.round(1)}")


if __name__ == "__main__":
    main()
