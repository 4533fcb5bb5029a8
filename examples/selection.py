"""Data selection and feature selection: what the concave terms save over the 1-norm SVM, and at what price."""

import numpy as np
from common import Table, main, rows_of, stratified
from sklearn.model_selection import cross_validate

from mpsvm import FeatureSelectionSVM, MinimalSupportSVM, OneNormSVM

QUICK = {"folds": 3}
SETS = ("ionosphere", "cleveland", "bupa", "pima", "sonar", "breast-cancer-wisconsin")


def run(sets=SETS, folds=10):
    results = {}
    for name in sets:
        X, y = rows_of(name)
        for method in OneNormSVM, MinimalSupportSVM, FeatureSelectionSVM:
            clf = method(standardize=True)
            found = cross_validate(clf, X, y, cv=stratified(folds), return_estimator=True, error_score="raise")
            results[name, method.__name__] = {
                "accuracy %": 100 * found["test_score"].mean(),
                "support vectors": np.mean([len(fit.support_) for fit in found["estimator"]]),
                "features": np.mean([np.count_nonzero(fit.coef_) for fit in found["estimator"]]),
                "LPs": np.mean([fit.n_iter_ for fit in found["estimator"]]),
            }
    caption = f"Means over {folds} folds, standardised, with fixed parameters: the defaults."
    return {"comparison": Table(results, ["data", "method"], caption)}


if __name__ == "__main__":
    main(run, QUICK)
