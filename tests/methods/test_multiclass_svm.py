import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from mpsvm import InfeasibleError, Model, ModelClassifier, MulticlassSVM, Rule, TwoNormSVM
from tests.oracles import M_LABELS, G, M, minimum

X, y = G(40, 3, 4)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("loss", ["crammer-singer", "weston-watkins"])
def test_the_optimum_is_the_papers(loss, norm):
    weight = np.arange(40) % 3

    def objective(W, b):
        scores, is_own = X @ W + np.ones((40, 1)) @ b, np.eye(4)[y]
        hinges = cp.pos(1 - is_own + scores - cp.multiply(is_own, scores) @ np.ones((4, 4)))
        losses = cp.max(hinges, axis=1) if loss == "crammer-singer" else cp.sum(hinges, axis=1)
        return 2 * weight @ losses + (cp.sum_squares(W) / 2 if norm == 2 else cp.sum(cp.abs(W)))

    clf = MulticlassSVM(C=2, loss=loss, norm=norm).fit(X, y, weight)
    assert clf.objective_ == pytest.approx(minimum(objective(cp.Variable((3, 4)), cp.Variable((1, 4)))), rel=1e-6)
    assert clf.objective_ == pytest.approx(objective(clf.coef_.T, clf.intercept_[None]).value)
    assert clf.decision_function(X) == pytest.approx(X @ clf.coef_.T + clf.intercept_)
    assert clf.duals_["margin"].shape == (40, 3)
    assert weight[clf.support_].all()


@given(
    shape=st.sampled_from([(12, 1), (40, 3), (15, 30), (130, 80)]),
    classes=st.integers(2, 6),
    loss=st.sampled_from(["crammer-singer", "weston-watkins"]),
    C=st.sampled_from([0.01, 1, 100]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
    seed=st.integers(0, 99),
)
@settings(max_examples=25)
def test_the_special_solver_agrees_with_clarabel(shape, classes, loss, C, form, seed):
    rng, labels = np.random.default_rng(seed), np.arange(shape[0]) % classes
    points = (rng.normal(size=shape) + rng.normal(size=(classes, shape[1]))[labels]) * (rng.random(shape) < 0.7)
    points[:, 3:] *= rng.random(points[:, 3:].shape) < 0.1
    weight = rng.integers(1, 4, len(labels))
    ours = MulticlassSVM(C=C, loss=loss, solver="hinge").fit(form(points), labels, weight)
    theirs = MulticlassSVM(C=C, loss=loss, solver="clarabel").fit(points, labels, weight)
    assert ours.certificate_.status == "optimal"
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=2e-6)
    assert ours.duals_["margin"].sum() == pytest.approx(theirs.duals_["margin"].sum(), rel=2e-3)


@pytest.mark.parametrize("shape", [(200, 5), (200, 100)])
def test_an_early_stop_is_owned_up_to_with_a_true_bound(shape):
    X, y = G(*shape, 4)
    with pytest.warns(ConvergenceWarning):
        stopped = MulticlassSVM(C=10, time_limit=1e-9).fit(X, y)
    best = MulticlassSVM(C=10).fit(X, y).objective_
    assert stopped.objective_ * (1 - stopped.certificate_.gap) <= best < stopped.objective_


def test_two_classes_give_the_standard_svm_at_twice_the_price():
    X, y = G(40, 3, 2)
    joint, standard = MulticlassSVM(C=1).fit(X, y), TwoNormSVM(C=2).fit(X, y)
    assert joint.coef_ == pytest.approx(standard.coef_, abs=1e-4)
    assert joint.decision_function(X) == pytest.approx(standard.decision_function(X), abs=1e-4)
    assert joint.support_.tolist() == standard.support_.tolist()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_and_dense_agree_when_standardised(kernel):
    points = np.maximum(X, 0) * [1, 10, 100]
    dense, sparse = (MulticlassSVM(kernel=kernel, standardize=True).fit(A, y) for A in (points, sp.csr_array(points)))
    assert sparse.decision_function(points) == pytest.approx(dense.decision_function(points), abs=1e-5)


def test_hard_margin():
    assert MulticlassSVM(C=np.inf).fit(M, M_LABELS).support_.tolist() == [1, 2, 3, 4]
    with pytest.raises(InfeasibleError, match="finite C"):
        MulticlassSVM(C=np.inf).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_hard_rule_holds_against_every_other_class(kernel):
    rule = Rule("2 <= x0 <= 6.5", 1)
    settings = {"C": 10, "kernel": kernel, "gamma": 0.2}
    assert not MulticlassSVM(**settings).fit(M, M_LABELS).audit(rule)[0].holds
    (audit,) = MulticlassSVM(**settings, knowledge=rule, knowledge_weight=np.inf).fit(M, M_LABELS).audit()
    assert audit.worst_margin > (1 - 1e-5 if kernel == "linear" else 0)


def test_rules_alone():
    rules = [Rule("a <= 0", "low"), Rule("2 <= a <= 3", "middle"), Rule("a >= 5", "top")]
    clf = MulticlassSVM(knowledge=rules).fit_knowledge(["a"])
    assert [audit.worst_margin for audit in clf.audit()] == pytest.approx([1, 1, 1], abs=1e-5)


class LeastSquares(ModelClassifier):
    joint = True

    def formulate(self, X, y, weight):
        W = cp.Variable((X.shape[1], len(self.classes_)))
        return Model(W, 0, {"error": cp.sum_squares(X @ W - np.eye(len(self.classes_))[y])})


def test_a_users_joint_model():
    clf = LeastSquares().fit(X, np.array(list("dcba"))[y])
    assert pytest.approx(np.linalg.lstsq(X, np.eye(4)[3 - y])[0], abs=1e-6) == clf.coef_.T
    assert clf.intercept_.tolist() == [0] * 4
    assert not hasattr(clf, "estimators_")


def test_refusals():
    class Flat(TwoNormSVM):
        joint = True

    with pytest.raises(ValueError, match="a column for each class"):
        Flat().fit(X, y)
    with pytest.raises(TypeError, match="both gram and joint"):
        type("Both", (LeastSquares,), {"gram": True})
    with pytest.raises(ValueError, match="norm of MulticlassSVM must be 2 or 1"):
        MulticlassSVM(norm=3).fit(X, y)
