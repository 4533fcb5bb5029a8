"""Data selection and feature selection: what the concave terms save over the 1-norm SVM, and at what price."""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_validate

from mpsvm import FeatureSelectionSVM, MinimalSupportSVM, OneNormSVM, datasets

SETS = ["ionosphere", "cleveland", "bupa", "pima", "sonar", "breast-cancer-wisconsin"]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    results = {}
    for name in parser.parse_args(arguments).sets:
        bunch, folds = datasets.load(name), StratifiedKFold(10, shuffle=True, random_state=0)
        for make in OneNormSVM, MinimalSupportSVM, FeatureSelectionSVM:
            result = cross_validate(make(standardize=True), bunch.data, bunch.target, cv=folds, return_estimator=True)
            results[name, make.__name__] = {
                "accuracy %": 100 * result["test_score"].mean(),
                "support vectors": np.mean([len(fit.support_) for fit in result["estimator"]]),
                "features": np.mean([np.count_nonzero(fit.coef_) for fit in result["estimator"]]),
                "LPs": np.mean([fit.n_iter_ for fit in result["estimator"]]),
            }
    print("Means over ten folds, standardised, with fixed parameters: the defaults\n")
    print(pd.DataFrame(results).T.round(1).to_string())


if __name__ == "__main__":
    main()
