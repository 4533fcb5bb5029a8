"""The ramp loss against the hinge loss on banana, in batch and online, as more of the training labels are flipped."""

from common import Table, accuracy, banana_split, flipped, main
from sklearn.base import clone

from mpsvm import LASVM, KernelSVM, RampSVM

QUICK = {"rows": 1500}
LEARNERS = {
    "batch": {"hinge": KernelSVM(), "ramp, s = -1": RampSVM(s=-1), "ramp, s = 0": RampSVM(s=0)},
    "online": {"hinge": LASVM(), "ramp, s = -1": LASVM(s=-1), "ramp, s = 0": LASVM(s=0)},
}


def run(learners=tuple(LEARNERS), rows=4000):
    """rows: to train on."""
    (X, y, X_test, y_test), results = banana_split(rows), {}
    for noise in 0, 10, 20:
        for learner in learners:
            for loss, clf in LEARNERS[learner].items():
                fit = clone(clf).set_params(C=316, gamma=0.5).fit(X, flipped(y, noise))
                results.setdefault((noise, loss), {}).update(
                    {
                        f"{learner} error %": 100 - accuracy(fit, X_test, y_test),
                        f"{learner} support vectors": len(fit.support_),
                    }
                )
    caption = (
        f"Test error on banana from {len(y):,} training rows, with fixed parameters: C = 316, gamma = 0.5. "
        "Batch is KernelSVM and RampSVM; online is one pass of LASVM."
    )
    return {"errors": Table(results, ["% flipped", "loss"], caption, 2)}


if __name__ == "__main__":
    main(run, QUICK)
