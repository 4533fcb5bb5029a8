"""`fit` against plain CVXPY on the same LP: python -m tests.benchmarks.lp_engine [DATA ...]"""

import sys
import time
import warnings

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from models.budget import BudgetSVM
from models.monotone import MonotoneSVM
from models.neyman_pearson import NeymanPearsonSVM
from models.pinball import PinballSVM
from mpsvm import OneNormSVM, datasets
from tests.benchmarks.timing import geometric_mean, header, in_fresh_process, peak_bytes, row, timed, verdict
from tests.oracles import signs

PEER_SECONDS = 6
LARGE_SECONDS = 0.3


def gaussian(rows, columns):
    rng = np.random.default_rng(1)
    X, informative = rng.normal(size=(rows, columns)), min(columns, 20)
    direction = rng.normal(1, 1, informative)
    return X, np.sign(X[:, :informative] @ direction / np.linalg.norm(direction) + 0.5 * rng.normal(size=rows))


def scattered(rows, columns, density):
    rng = np.random.default_rng(1)
    X = sp.random_array((rows, columns), density=density, rng=rng, format="csr")
    score = X @ rng.normal(size=columns)
    return X, np.where(score + 0.3 * score.std() * rng.normal(size=rows) > 0, 1.0, -1.0)


def public(name, rows=None):
    bunch = datasets.load(name)
    X = bunch.data if sp.issparse(bunch.data) else np.asarray(bunch.data)
    return X[:rows], signs(bunch.target)[:rows]


# Each is a function that makes the data, and the gamma of an RBF kernel or None.
DATA = {
    "two-spirals": (lambda: public("two-spirals"), None),
    "bupa": (lambda: public("bupa"), None),
    "ionosphere": (lambda: public("ionosphere"), None),
    "svmguide1": (lambda: public("svmguide1"), None),
    "tall-20000x10": (lambda: gaussian(20_000, 10), None),
    "tall-5000x60": (lambda: gaussian(5_000, 60), None),
    "tall-100000x20": (lambda: gaussian(100_000, 20), None),
    "wide-100x5000": (lambda: gaussian(100, 5_000), None),
    "wide-300x1500": (lambda: gaussian(300, 1_500), None),
    "sparse-a9a": (lambda: public("a9a"), None),
    "sparse-reuters": (lambda: public("reuters", 4_000), None),
    "sparse-20000x300": (lambda: scattered(20_000, 300, 0.03), None),
    "kernel-checkerboard": (lambda: public("checkerboard"), 2e-4),
    "kernel-banana": (lambda: public("banana", 700), 0.5),
}


class OneNormPinballSVM(PinballSVM):
    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        model.terms["norm"] = cp.norm1(model.w)
        return model


MODELS = {
    "stock": lambda **shared: OneNormSVM(**shared),
    "monotone": lambda **shared: MonotoneSVM(**shared),
    "budget": lambda **shared: BudgetSVM(budget=3.0, **shared),
    "pinball": lambda **shared: OneNormPinballSVM(**shared),
    "class cap": lambda **shared: NeymanPearsonSVM(**shared),
}


def peer(estimator, X, y, gamma, solver, seconds):
    """The same declared model, handed whole to a solver. Its objective, or None if it gave no optimum."""
    model = estimator.formulate(X if gamma is None else rbf_kernel(X, gamma=gamma), y, np.ones(len(y)))
    problem = cp.Problem(cp.Minimize(sum(model.terms.values())), list(model.constraints.values()))
    try:
        problem.solve(solver, time_limit=seconds)
    except cp.SolverError:
        return None
    return problem.value if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else None


def compare(estimator, X, y, gamma):
    """Our time, and the faster peer's with its name. A peer that is cut off counts with the time that it had."""
    estimator.fit(X, y)
    ours, _ = timed(lambda: estimator.fit(X, y))
    assert estimator.certificate_.status == "optimal"
    best, winner = PEER_SECONDS, "cut off"
    for solver in "CLARABEL", "HIGHS":
        seconds, objective = timed(lambda: peer(estimator, X, y, gamma, solver, best + 0.01), 0.3)  # noqa: B023
        if objective is not None and seconds < best:
            assert estimator.objective_ <= objective + 1e-5 * abs(objective)
            best, winner = seconds, solver
    return ours, best, winner


def million_rows():
    X, y = gaussian(1_000_000, 20)
    start = time.perf_counter()
    OneNormSVM().fit(X, y)
    return time.perf_counter() - start, peak_bytes() / X.nbytes


def main(names):
    warnings.simplefilter("ignore")
    seconds, memory = in_fresh_process(million_rows)
    large, small = [], []
    header("Data", "Model", "mpsvm (s)", "Faster peer (s)", "Peer", "Ratio")
    for name in names or DATA:
        (X, y), gamma = DATA[name][0](), DATA[name][1]
        for edit, make in MODELS.items():
            ours, theirs, winner = compare(make(**{"kernel": "rbf", "gamma": gamma} if gamma else {}), X, y, gamma)
            (large if theirs >= LARGE_SECONDS else small).append(theirs / ours)
            row(name, edit, ours, theirs, winner, theirs / ours)
    print(f"\n1,000,000 x 20 took {seconds:.1f} s")
    return all(
        [
            verdict("large problems, geometric mean", geometric_mean(large), 20),
            verdict("large problems, least ratio", min(large, default=np.nan), 5),
            verdict("small problems, least ratio", min(small, default=np.nan), 1),
            verdict("1,000,000 x 20, the process's peak memory over the data's", memory, 10, at_least=False),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
