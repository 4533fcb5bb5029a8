"""LASVM with the hinge loss and with the online ramp loss on banana, as more of the training labels are flipped."""

import argparse

import numpy as np
import pandas as pd

from mpsvm import LASVM, datasets


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4000, help="of 5,300; the others are the test set")
    rows = parser.parse_args(arguments).rows

    banana, results = datasets.load("banana"), {}
    X, y, X_test, y_test = banana.data[:rows], banana.target[:rows], banana.data[rows:], banana.target[rows:]
    for noise in 0, 10, 20:
        noisy = np.where(np.random.default_rng(0).random(rows) < noise / 100, -y, y)
        for name, s in ("hinge", None), ("ramp, s = -1", -1), ("ramp, s = 0", 0):
            clf = LASVM(C=316, gamma=0.5, s=s).fit(X, noisy)
            error = 100 * (1 - clf.score(X_test, y_test))
            results[f"{noise}% flipped", name] = {"test error %": round(error, 2), "support vectors": len(clf.support_)}
    print(f"Banana, one pass over {rows} rows, with fixed parameters: C = 316, gamma = 0.5\n")
    print(pd.DataFrame.from_dict(results, orient="index").to_string())


if __name__ == "__main__":
    main()
