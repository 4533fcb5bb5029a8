"""Scale, then tune: the examples of Hsu, Chang and Lin's "A Practical Guide to Support Vector Classification"."""

import argparse

from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

from mpsvm import KernelSVM, WarmGridSearchCV, datasets

# The tuned parameters and the three accuracies, as others have copied them from the guide or rerun them.
PUBLISHED = {
    "svmguide1": ({"C": 2, "gamma": 2}, [66.925, 96.15, 96.875]),
    "svmguide3": ({"C": 128, "gamma": 0.125}, [2.4390, 12.1951, 87.8049]),
}


def main(search=True):
    print(f"{'Test accuracy %':<64}{'optimum':>10}{'tol=1e-3':>10}{'published':>11}")
    for name, (tuned, published) in PUBLISHED.items():
        data = datasets.load(name)
        scale = MinMaxScaler((-1, 1)).fit(data.data).transform
        raw, scaled = (data.data, data.test_data), (scale(data.data), scale(data.test_data))
        default = KernelSVM(gamma=1 / data.data.shape[1])
        steps = [
            ("LIBSVM's defaults", default, raw, published[0]),
            ("scaled to [-1, 1]", default, scaled, published[1]),
            (f"scaled, the guide's {tuned}", KernelSVM(**tuned), scaled, published[2]),
        ]
        if search:
            folds = StratifiedKFold(5, shuffle=True, random_state=0)
            best = WarmGridSearchCV(KernelSVM(), cv=folds, refit=False).fit(scaled[0], data.target).best_params_
            steps.append((f"scaled, our grid's {best}", KernelSVM(**best), scaled, ""))
        for step, clf, (train, test), figure in steps:
            fits = (clone(clf).set_params(tol=tol).fit(train, data.target) for tol in (1e-6, 1e-3))
            accuracies = "".join(f"{100 * fit.score(test, data.test_target):>10.4f}" for fit in fits)
            print(f"{f'{name}, {step}':<64}{accuracies}{figure:>11}")
    print("\nOne test row of scaled svmguide1 lies 0.0002 from the boundary, so a solver that stops early may flip it.")
    if search:
        print("Our grid's pair is chosen by five folds of the training rows alone, and depends on the folds.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-search", dest="search", action="store_false", help="leave out the grid search")
    main(**vars(parser.parse_args()))
