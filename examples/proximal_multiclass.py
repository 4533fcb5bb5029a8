"""What balancing and Newton refinement do for the one-against-rest proximal SVM, beside the standard SVM."""

from common import compare, main, rows_of

from mpsvm import ProximalSVM, TwoNormSVM

QUICK = {"sets": ("glass", "vowel", "vehicle"), "folds": 3}
SETS = ("glass", "vowel", "vehicle", "segment")


def methods(**shared):
    shared["standardize"] = True
    return {
        "plain": ProximalSVM(**shared),
        "balanced": ProximalSVM(balance=True, **shared),
        "refined": ProximalSVM(refine=True, **shared),
        "both": ProximalSVM(balance=True, refine=True, **shared),
        "standard": TwoNormSVM(**shared),
    }


def run(sets=SETS, folds=9):
    """folds: at most 9 for glass, whose smallest class has 9 rows."""
    kernels = {"linear": methods(C=1), "RBF": methods(C=10, kernel="rbf", basis=0.15, random_state=0)}
    protocol = (
        "One against the rest, standardised, with fixed parameters: C = 1 if linear, "
        "else C = 10, gamma = scale and a reduced kernel on 15% of the rows."
    )
    return compare({name: rows_of(name) for name in sets}, kernels, folds, protocol)


if __name__ == "__main__":
    main(run, QUICK)
