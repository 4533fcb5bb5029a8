"""The ramp loss against the hinge loss on banana, as more of the training labels are flipped."""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from mpsvm import KernelSVM, RampSVM, datasets


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4000, help="of 5,300; the others are the test set")
    rows = parser.parse_args(arguments).rows

    banana = datasets.load("banana")
    X, X_test, y, y_test = train_test_split(banana.data, banana.target, train_size=rows, random_state=0)
    shared, results = {"C": 316, "gamma": 0.5}, {}
    methods = {"hinge": KernelSVM(**shared), "ramp, s = -1": RampSVM(**shared), "ramp, s = 0": RampSVM(s=0, **shared)}
    for noise in 0, 10, 20:
        noisy = np.where(np.random.default_rng(0).random(rows) < noise / 100, -y, y)
        for name, clf in methods.items():
            error = 100 * (1 - clf.fit(X, noisy).score(X_test, y_test))
            results[f"{noise}% flipped", name] = {"test error %": round(error, 2), "support vectors": len(clf.support_)}
    print(f"Banana, {rows} training rows, with fixed parameters: C = 316, gamma = 0.5\n")
    print(pd.DataFrame.from_dict(results, orient="index").to_string())


if __name__ == "__main__":
    main()
