from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from mpsvm import Certificate, OneNormSVM, TwoNormSVM
from mpsvm.modelling import solver_choice
from tests.modelling.edits import Edited
from tests.oracles import G, signs

X, y = G(40, 3, 2)

FAULTS = {
    "worse point": lambda answer: replace(answer, x=answer.x * 1.01),
    "infeasible point": lambda answer: replace(answer, x=answer.x * 0.99),
    "no multipliers": lambda answer: replace(answer, u=answer.u * 0),
    "infeasible multipliers": lambda answer: replace(answer, u=answer.u * 1.01),
    "both, with equal objectives": lambda answer: replace(answer, x=answer.x * 1.01, u=answer.u * 1.01),
    "NaN": lambda answer: replace(answer, u=answer.u * np.nan),
}


@pytest.mark.parametrize("method", [OneNormSVM, TwoNormSVM])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_answer_is_not_certified(method, fault, monkeypatch):
    solve, kinds = solver_choice.GENERAL["clarabel"]
    monkeypatch.setitem(solver_choice.GENERAL, "clarabel", (lambda *args: FAULTS[fault](solve(*args)), kinds))
    with pytest.warns(ConvergenceWarning, match="not certified optimal"):
        clf = method(solver="clarabel").fit(X, y)
    assert clf.certificate_.status == "inaccurate"
    assert clf.certificate_.error > 1e-4


@pytest.mark.parametrize("solver", ["auto", "highs", "osqp", "clarabel", "scs", "scipy"])
def test_a_time_limit_keeps_a_usable_answer(solver):
    X, y = G(300, 20, 2)
    with pytest.warns(ConvergenceWarning, match="Raise time_limit"):
        clf = OneNormSVM(solver=solver, time_limit=1e-6).fit(X, y)
    assert clf.certificate_.status == "time_limit"
    assert clf.certificate_.error > clf.tol
    assert np.isfinite(clf.decision_function(X)).all()


@pytest.mark.parametrize("solver", ["auto", "scipy"])
def test_a_search_that_runs_out_of_time_is_not_called_infeasible(solver):
    clf = Edited(constraints=lambda w, b: {"whole": w == cp.Variable(20, integer=True)}, solver=solver)
    with pytest.warns(ConvergenceWarning, match="Raise time_limit"):
        clf.set_params(time_limit=1e-6).fit(*G(100, 20, 2))


def test_the_objective_is_that_of_the_returned_classifier():
    clf = OneNormSVM(C=3, time_limit=60).fit(X, y)
    hinge = np.maximum(0, 1 - signs(y) * clf.decision_function(X)).sum()
    assert clf.terms_ == pytest.approx({"error": 3 * hinge, "norm": np.abs(clf.coef_).sum()})


def test_the_worst_of_several():
    parts = [Certificate("optimal", 0, 1e-9, "highs"), Certificate("time_limit", 0.5, 0, "engine")]
    assert str(Certificate.worst_of(parts)) == "time_limit: gap 5.0e-01, violation 1.0e-09, by engine, highs"
