"""Compare the ways to classify the ten USPS digits."""

from common import Table, accuracy, main, timed_fit
from sklearn.decomposition import PCA

from mpsvm import KernelSVM, MulticlassSVM, NearestMeans, TwoNormSVM, datasets

QUICK = {"rows": 1500, "joint_rows": 300}
SCHEMES = {"ovo": "one against one", "ovr": "one against the rest", "ecoc": "error-correcting code"}


def table(protocol, classifiers, X, y, X_test, y_test):
    results = {}
    for name, clf in classifiers.items():
        seconds, problems = timed_fit(clf, X, y), len(getattr(clf, "estimators_", [clf]))
        results[name] = {"problems": problems, "test error %": 100 - accuracy(clf, X_test, y_test), "seconds": seconds}
    return Table(results, ["scheme"], f"USPS from {len(y):,} training rows, with fixed parameters: {protocol}.", 2)


def run(rows=None, joint_rows=1000):
    """rows: for the kernel classifiers. joint-rows: for the linear ones."""
    usps = datasets.load("usps")
    X, y, X_test, y_test = usps.data[:rows], usps.target[:rows], usps.test_data, usps.test_target
    kernel = {name: KernelSVM(C=10, multiclass=scheme) for scheme, name in SCHEMES.items()}
    kernel["nearest mean"] = NearestMeans(kernel="rbf")
    tables = {"kernel": table("RBF kernel, C = 10", kernel, X, y, X_test, y_test)}

    # One model of all the classes goes to a general solver, so this comparison is smaller.
    X, y = X[:joint_rows], y[:joint_rows]
    project = PCA(20, svd_solver="full").fit(X).transform
    linear = {name: TwoNormSVM(C=0.1, multiclass=scheme) for scheme, name in SCHEMES.items()}
    linear |= {loss: MulticlassSVM(C=0.1, loss=loss) for loss in ["crammer-singer", "weston-watkins"]}
    protocol = "linear on 20 principal components, C = 0.1"
    return tables | {"linear": table(protocol, linear, project(X), y, project(X_test), y_test)}


if __name__ == "__main__":
    main(run, QUICK)
