"""Few labels: does keeping the margin clear of the unlabelled rows help to classify them?"""

import numpy as np
from common import Table, accuracy, main, rows_of
from scipy.stats import sem
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import scale

from mpsvm import OneNormSVM, SemiSupervisedSVM

QUICK = {"draws": 5}
SETS = ("ionosphere", "cleveland", "pima", "sonar", "breast-cancer-wisconsin")


def run(sets=SETS, labels=20, draws=30):
    """labels: the rows whose class is known. draws: of those rows, at random."""
    results = {}
    for name in sets:
        (X, y), scores = rows_of(name), []
        X = scale(X)
        for known, rest in StratifiedShuffleSplit(draws, train_size=labels, random_state=0).split(X, y):
            semi = SemiSupervisedSVM(C_unlabeled=len(known) / len(rest))
            fits = OneNormSVM().fit(X[known], y[known]), semi.fit(X[known], y[known], X_unlabeled=X[rest])
            scores.append([accuracy(fit, X[rest], y[rest]) for fit in fits])
        alone, both = np.transpose(scores)
        results[name] = {
            "labels alone": alone.mean(),
            "with unlabelled": both.mean(),
            "gain": (both - alone).mean(),
            "its standard error": sem(both - alone),
        }
    caption = (
        f"Accuracy in % on the unlabelled rows, over {draws} draws of {labels} labels, standardised, with fixed "
        "parameters: C = 1, and the unlabelled rows together weigh as much as the labelled ones."
    )
    return {"accuracy": Table(results, ["data"], caption)}


if __name__ == "__main__":
    main(run, QUICK)
