"""HiGHS reads an exported file back to the fit's optimum, under the model's own names."""

import copy
import cProfile
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import highspy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mpsvm
from models.at_most_k import AtMostKSVM
from mpsvm import Model, ModelClassifier, OneNormSVM, Rule, TwoNormSVM
from tests.files.kinds import KINDS, NAMES, assert_same, fitted, frame, rows, sparse
from tests.modelling.edits import Edited, FairSVM

X, y = rows(0)
FORMATS = pytest.mark.parametrize("suffix", [".lp", ".mps"])
CONCAVE = ["minimal_kernel", "minimal_support", "feature_selection", "semi_supervised", "ramp"]
EXPORTED = [
    name
    for name, kind in KINDS.items()
    if hasattr(kind.estimator(), "export") and kind.how != "stream"
    if name not in (*CONCAVE, "multiple_kernel", "multiple_kernel_quadratic")
]


def solved(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs


def columns(highs):
    return dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))


def assert_same_optimum(clf, X, y, path, **keywords):
    [written] = clf.export(X, y, path, **keywords)
    highs = solved(written)
    assert highs.getObjectiveValue() == pytest.approx(clf.fit(X, y, **keywords).objective_, rel=2e-6)
    return highs


@FORMATS
@pytest.mark.parametrize("name", EXPORTED)
def test_each_file_has_the_optimum_of_its_two_class_fit(name, suffix, tmp_path):
    kind = KINDS[name]
    paths = kind.estimator().export(*((NAMES, None) if kind.how == "rules" else kind.data(0)), tmp_path / f"m{suffix}")
    parts = getattr(fitted(name), "estimators_", [fitted(name)])
    assert [path.stem for path in paths] == (["m_0", "m_1", "m_2"] if len(parts) > 1 else ["m"])
    assert [solved(path).getObjectiveValue() for path in paths] == pytest.approx(
        [p.objective_ for p in parts], rel=2e-6
    )


class Whole(ModelClassifier):
    """General integers with no lower bound, a named variable, a fixed intercept and an unused variable."""

    def formulate(self, X, y, weight):
        w, _unused = cp.Variable(X.shape[1], integer=True, name="points"), cp.Variable(2)
        error = weight @ cp.pos(1 - cp.multiply(y, X @ w))
        return Model(w, 0, {"error": error, "norm": cp.norm_inf(w)}, {"end": w <= [np.inf, 5, np.inf]})


@FORMATS
@pytest.mark.parametrize(
    "clf",
    [
        OneNormSVM(C=np.inf, kernel="rbf"),
        TwoNormSVM(C=np.inf, standardize=True, kernel="poly", coef0=1),
        TwoNormSVM(knowledge=Rule("x0 - x1 >= 1 and x2 <= 4", 0), knowledge_weight=np.inf, standardize=True),
        mpsvm.ProximalSVM(kernel="rbf", basis=5, random_state=0, penalize_intercept=False),
        mpsvm.MulticlassSVM(norm=1, knowledge=Rule("x0 >= 3", 0), domain=(-9, 9)),
        Edited(terms=lambda w, b: {"constant": -7.25, "near": cp.sum_squares(w - 1) + cp.huber(b)}),
        Edited(constraints=lambda w, b: {"equal": w[0] == -w[1], "never_binds": 0 * b <= 1}),
        AtMostKSVM(k=1),
        Whole(),
    ],
    ids=lambda clf: type(clf).__name__,
)
def test_edits_and_hard_terms_have_their_optimum(clf, suffix, tmp_path):
    assert_same_optimum(clf, X, y, tmp_path / f"m{suffix}")


@FORMATS
def test_weights_keywords_and_sparse_standardised_rows_count(suffix, tmp_path):
    weight = np.arange(24) % 5
    clf = FairSVM(standardize=True, class_weight="balanced")
    highs = assert_same_optimum(clf, sparse(X), y, tmp_path / f"m{suffix}", sample_weight=weight, group=X[:, 2] > 0)
    assert {name for name in highs.getLp().row_names_ if "norm" not in name} == {
        "fair",
        *(f"margin_{row}" for row in np.flatnonzero(weight)),
    }


@FORMATS
def test_the_names_lead_to_the_fits_own_numbers(suffix, tmp_path):
    clf = AtMostKSVM(k=2)
    values = columns(assert_same_optimum(clf, frame(X), y, tmp_path / f"m{suffix}"))
    labels = "age", "cell_size", "gro_e"
    assert [values[f"w_{label}"] for label in labels] == pytest.approx(clf.coef_[0], abs=1e-6)
    assert all(values[f"is_used_{label}"] > 0.5 for label, w in zip(labels, clf.coef_[0], strict=True) if w)
    slack = np.maximum(0, 1 - (2 * y - 1) * clf.decision_function(frame(X)))
    assert [values["b"], *(values[f"slack_{i}"] for i in range(24))] == pytest.approx(
        [*clf.intercept_, *slack], abs=1e-6
    )

    highs = assert_same_optimum(clf := OneNormSVM(), X, y, tmp_path / f"m{suffix}")
    duals = dict(zip(highs.getLp().row_names_, highs.getSolution().row_dual, strict=True))
    assert [duals[f"margin_{i}"] for i in range(24)] == pytest.approx(clf.duals_["margin"], abs=1e-6)


def test_names_come_from_formulate_in_threads_and_leave_tracers_and_profilers_running(tmp_path):
    def exported(number):
        return OneNormSVM().export(X, y, tmp_path / f"{number}.lp")[0].read_text()

    def traced(number):
        def tracer(frame, event, value):  # it reads the locals, as a debugger does
            return tracer if frame.f_code.co_name == "formulate" and frame.f_locals else None

        before = sys.gettrace()
        sys.settrace(tracer)
        try:
            return exported(number), sys.gettrace() is tracer, sys.getprofile()
        finally:
            sys.settrace(before)

    assert "slack_0" in (expected := exported("plain"))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(traced, range(3))) == [(expected, True, None)] * 3
    with cProfile.Profile():
        profiler = sys.getprofile()
        assert "margin_0" in exported("profiled")
        assert sys.getprofile() is profiler


def test_joint_and_dual_models_are_named_by_class_and_by_row(tmp_path):
    X, y = rows(0, ["low", "mid", "top"])
    values = columns(assert_same_optimum(clf := mpsvm.MulticlassSVM(), X, y, tmp_path / "m.lp"))
    W = [[values[f"W_x{j}_{label}"] for j in range(3)] for label in clf.classes_]
    np.testing.assert_allclose(W, clf.coef_, atol=1e-5)
    assert "b_mid" in values
    highs = solved(mpsvm.KernelSVM().export(X, y, tmp_path / "m.lp")[0])
    assert set(columns(highs)) == {f"alpha_{i}" for i in np.flatnonzero(y != "top")}
    assert {"intercept", "price_22"} <= set(highs.getLp().row_names_)


def test_a_constraint_as_long_as_w_by_chance_is_not_named_by_features(tmp_path):
    clf = Edited(constraints=lambda w, b: {"monotone": w >= -9, "points": X[:3] @ w + b <= 50, "back": w[::-1] <= 9})
    names = solved(clf.export(X, y, tmp_path / "m.lp")[0]).getLp().row_names_
    assert {"monotone_x2", "points_2", "back_2"} <= set(names)


class Named(ModelClassifier):
    names: tuple = ()

    def formulate(self, X, y, weight):
        w, b, extra = cp.Variable(X.shape[1]), cp.Variable(name=self.names[0]), cp.Variable(name=self.names[1])
        error = weight @ cp.pos(1 - cp.multiply(y, X @ w + b))
        constraints = {self.names[2]: b >= 0.25, self.names[3]: extra >= 1 + b}
        return Model(w, b, {"error": error + 2 * extra, "norm": cp.norm1(w)}, constraints)


TRAPS = ["st", "End", "free", "bounds", "info", "nano", "e5", "1", "a b", "a_b", "a-b", "w_a_b", "RHS", "NAME", "Obj"]
TRAPS += ["x\nend\n", "\\", "*", "年龄", "x" * 300, "MARKER", "a__2", "bin", "sos", "BOUND", "min", "s.t.", "RANGES"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TRAPS) | st.text(min_size=1, max_size=6), min_size=4, max_size=4, unique=True))
def test_any_text_makes_safe_and_different_names(tmp_path_factory, names):
    table, labels = pd.DataFrame(X, columns=names[:3]), np.array(names[2:], object)[y]
    for suffix in ".lp", ".mps":
        path = tmp_path_factory.getbasetemp() / f"names{suffix}"
        program = assert_same_optimum(Named(names=tuple(names)), table, labels, path).getLp()
        for found, count in (program.col_names_, 3 + 3 + 24 + 2), (program.row_names_, 6 + 24 + 2):
            assert len(set(found)) == count
            assert all(re.fullmatch(r"[A-Za-z_]\w{0,254}", name, re.ASCII) for name in found)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_export_changes_nothing(is_fitted, tmp_path):
    rule, state = Rule("x0 >= 4", 0), np.random.RandomState(0)
    clf = OneNormSVM(kernel="rbf", basis=5, random_state=state, knowledge=rule, domain=(-9, 9))
    before = copy.deepcopy(clf.fit(*rows(1)) if is_fitted else clf)
    clf.export(X, y, tmp_path / "m.lp")
    assert_same(before, clf)
    assert sys.getprofile() is None


@pytest.mark.parametrize(
    ("clf", "name", "message"),
    [
        (mpsvm.FeatureSelectionSVM(), "m.lp", "'weight_count' is not convex"),
        (mpsvm.MinimalSupportSVM(C=np.inf), "m.lp", "is not convex"),
        (mpsvm.MultipleKernelSVM(), "m.lp", r"'kernels' needs a cone \(second-order\)"),
        (mpsvm.MaxMarginSVM(p=3), "m.lp", "'norm' needs a cone"),
        (mpsvm.ProximalSVM(refine=True), "m.lp", "refine=True"),
        (Edited(constraints=lambda w, b: {"bad": w >= np.nan}), "m.lp", "'bad' holds a NaN"),
        (OneNormSVM(C=1e25), "m.lp", r"1e\+25"),
        (OneNormSVM(), "m.txt", "must end in .lp or .mps"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_old_file(clf, name, message, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        clf.export(X, y, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
