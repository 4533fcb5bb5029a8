"""Compare the ways to classify the ten USPS digits."""

import argparse
import time

from sklearn.decomposition import PCA

from mpsvm import KernelSVM, MulticlassSVM, NearestMeans, TwoNormSVM, datasets

SCHEMES = {"ovo": "one against one", "ovr": "one against the rest", "ecoc": "error-correcting code"}


def report(title, classifiers, X, y, X_test, y_test):
    print(f"\n{title:<56}{'problems':>9}{'test error %':>14}{'seconds':>9}")
    for name, clf in classifiers.items():
        start = time.perf_counter()
        clf.fit(X, y)
        seconds, problems = time.perf_counter() - start, len(getattr(clf, "estimators_", [clf]))
        print(f"  {name:<54}{problems:>9}{100 * (1 - clf.score(X_test, y_test)):>14.2f}{seconds:>9.2f}")


def main(rows=7291, joint_rows=1000):
    usps = datasets.load("usps")
    X, y = usps.data[:rows], usps.target[:rows]
    print("All parameters are fixed, not tuned.")
    kernel = {name: KernelSVM(C=10, multiclass=scheme) for scheme, name in SCHEMES.items()}
    kernel["nearest mean"] = NearestMeans(kernel="rbf")
    report(f"RBF kernel, C = 10, {len(y)} rows", kernel, X, y, usps.test_data, usps.test_target)

    # One model of all the classes goes to a general solver, so this comparison is smaller.
    X, y = X[:joint_rows], y[:joint_rows]
    project = PCA(20, svd_solver="full").fit(X).transform
    linear = {name: TwoNormSVM(C=0.1, multiclass=scheme) for scheme, name in SCHEMES.items()}
    linear |= {loss: MulticlassSVM(C=0.1, loss=loss) for loss in ["crammer-singer", "weston-watkins"]}
    title = f"Linear, C = 0.1, {len(y)} rows, 20 principal components"
    report(title, linear, project(X), y, project(usps.test_data), usps.test_target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=7291)
    parser.add_argument("--joint-rows", type=int, default=1000)
    main(**vars(parser.parse_args()))
