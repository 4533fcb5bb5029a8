"""Few labels: does keeping the margin clear of the unlabelled rows help to classify them?"""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import scale

from mpsvm import OneNormSVM, SemiSupervisedSVM, datasets

SETS = ["ionosphere", "cleveland", "pima", "sonar", "breast-cancer-wisconsin"]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--draws", type=int, default=30)
    options = parser.parse_args(arguments)

    results = {}
    for name in options.sets:
        bunch = datasets.load(name)
        X, y, scores = scale(bunch.data), bunch.target, []
        for known, rest in StratifiedShuffleSplit(options.draws, train_size=options.labels, random_state=0).split(X, y):
            semi = SemiSupervisedSVM(C_unlabeled=len(known) / len(rest))
            fits = OneNormSVM().fit(X[known], y[known]), semi.fit(X[known], y[known], X_unlabeled=X[rest])
            scores.append([100 * fit.score(X[rest], y[rest]) for fit in fits])
        alone, both = np.transpose(scores)
        results[name] = {
            "labels alone": alone.mean(),
            "with unlabelled": both.mean(),
            "gain": (both - alone).mean(),
            "its standard error": (both - alone).std(ddof=1) / np.sqrt(options.draws),
        }
    print(f"Accuracy (%) on the unlabelled rows, over {options.draws} draws of {options.labels} labels")
    print("Fixed parameters: C = 1, and the unlabelled rows together weigh as much as the labelled ones\n")
    print(pd.DataFrame(results).T.round(1).to_string())


if __name__ == "__main__":
    main()
