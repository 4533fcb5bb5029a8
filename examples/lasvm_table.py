"""One pass of LASVM against the batch SVM, beside the figures of Bordes, Ertekin, Weston and Bottou (2005)."""

import numpy as np
from common import Table, accuracy, banana_split, flipped, main

from mpsvm import LASVM, KernelSVM, datasets

QUICK = {"rows": 2000}
PUBLISHED = {  # gamma, C, and the test error in percent and the support vectors of LIBSVM and of LASVM
    "banana": (0.5, 316, (9.96, 873), (9.98, 869)),
    "reuters": (1, 1, (2.76, 1493), (2.76, 1504)),
    "usps": (2, 1000, (0.41, 236), (0.43, 201)),
    "usps-noisy": (2, 10, (0.41, 2750), (0.53, 2572)),
    "a9a": (0.005, 100, (14.90, 11327), (14.94, 11268)),
}


def split(name, rows):
    if name == "banana":
        return banana_split(rows)
    bunch = datasets.load(name.removesuffix("-noisy"))
    X, y, X_test, y_test = bunch.data[:rows], bunch.target[:rows], bunch.test_data, bunch.test_target
    if not name.startswith("usps"):
        return X, y, X_test, y_test
    y, y_test = np.where(y == 0, 1, -1), np.where(y_test == 0, 1, -1)
    return X / 32, flipped(y, 10 if name == "usps-noisy" else 0), X_test / 32, y_test


def run(sets=tuple(PUBLISHED), rows=None):
    """rows: the most training rows to take from each set."""
    results = {}
    for name in sets:
        (gamma, C, *published), (X, y, X_test, y_test) = PUBLISHED[name], split(name, rows)
        for method, (error, support) in zip((KernelSVM, LASVM), published, strict=True):
            clf = method(gamma=gamma, C=C).fit(X, y)
            results[name, len(y), method.__name__] = {
                "test error %": 100 - accuracy(clf, X_test, y_test),
                "published error %": error,
                "support vectors": len(clf.support_),
                "published support vectors": support,
            }
    caption = (
        "One pass of LASVM and the batch SVM, with the fixed parameters of Bordes and others (2005), whose figures are "
        "for the whole training sets. usps is 0 against the rest, and usps-noisy has a tenth of its training labels "
        "flipped. The paper does not state its scaling; here the pixels of usps span 1/16, which about matches its "
        "counts of support vectors."
    )
    return {"errors": Table(results, ["data", "rows", "method"], caption, 2)}


if __name__ == "__main__":
    main(run, QUICK)
