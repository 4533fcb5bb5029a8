"""The proximal and the Newton SVM against the standard one, in accuracy and in time."""

from common import compare, main, rows_of

from mpsvm import KernelSVM, NewtonSVM, ProximalSVM, TwoNormSVM
from mpsvm.datasets import make_ndc

QUICK = {"rows": 3000, "folds": 3}
SETS = ("wpbc", "ionosphere", "cleveland", "pima", "bupa", "tic-tac-toe", "mushroom", "ndc")
REDUCED = {"kernel": "rbf", "basis": 200, "random_state": 0}
METHODS = {
    "linear": {
        "proximal": ProximalSVM(standardize=True),
        "Newton": NewtonSVM(standardize=True),
        "standard": TwoNormSVM(standardize=True),
    },
    "RBF": {
        "proximal": ProximalSVM(standardize=True, **REDUCED),
        "Newton": NewtonSVM(standardize=True, **REDUCED),
        "standard": KernelSVM(standardize=True),
    },
}


def run(sets=SETS, rows=20_000, folds=10):
    """rows: of the generated set, ndc."""
    protocol = (
        "Standardised, with fixed parameters: C = 1, gamma = scale. The proximal and Newton RBF fits use a reduced "
        f"kernel on at most {REDUCED['basis']} rows. ndc is {rows:,} generated rows."
    )
    data = {name: make_ndc(rows) if name == "ndc" else rows_of(name) for name in sets}
    return compare(data, METHODS, folds, protocol)


if __name__ == "__main__":
    main(run, QUICK)
