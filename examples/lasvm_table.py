"""One pass of LASVM against the batch SVM, beside the figures of Bordes, Ertekin, Weston and Bottou (2005)."""

import argparse

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from mpsvm import LASVM, KernelSVM, datasets

PUBLISHED = {  # gamma, C, and the test error in percent and the support vectors of LIBSVM and of LASVM
    "banana": (0.5, 316, (9.96, 873), (9.98, 869)),
    "reuters": (1, 1, (2.76, 1493), (2.76, 1504)),
    "usps": (2, 1000, (0.41, 236), (0.43, 201)),
    "usps, 10% noise": (2, 10, (0.41, 2750), (0.53, 2572)),
    "a9a": (0.005, 100, (14.90, 11327), (14.94, 11268)),
}


def split(name):
    bunch = datasets.load(name.split(",")[0])
    if name == "banana":
        return bunch.data[:4000], bunch.target[:4000], bunch.data[4000:], bunch.target[4000:]
    if not name.startswith("usps"):
        return bunch.data, bunch.target, bunch.test_data, bunch.test_target
    is_flipped = np.random.default_rng(0).random(len(bunch.target)) < 0.1 * ("noise" in name)
    y = (bunch.target == 0) ^ is_flipped
    return normalize(bunch.data + 1), y, normalize(bunch.test_data + 1), bunch.test_target == 0


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="the most training rows to take from each data set")
    rows, results = parser.parse_args(arguments).rows, {}
    for name, (gamma, C, *published) in PUBLISHED.items():
        X, y, X_test, y_test = split(name)
        for method, theirs in zip((KernelSVM, LASVM), published, strict=True):
            clf = method(gamma=gamma, C=C).fit(X[:rows], y[:rows])
            results[name, method.__name__] = 100 * (1 - clf.score(X_test, y_test)), len(clf.support_), *theirs
    columns = ["test error %", "support vectors", "published error %", "published support vectors"]
    print("With the paper's fixed parameters. It does not state its scaling; here usps has rows of length 1.\n")
    print(pd.DataFrame(results.values(), pd.MultiIndex.from_tuples(results), columns).round(2).to_string())


if __name__ == "__main__":
    main()
