import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mpsvm import InfeasibleError, ModelClassifier, OneNormSVM, TwoNormSVM
from tests.modelling.edits import FairSVM
from tests.oracles import G, one_norm_optimum, standardized

X, y = G(40, 3, 2)


def test_grid_search_over_a_pipeline_with_a_keyword():
    group = np.arange(40) % 3 == 0
    search = GridSearchCV(make_pipeline(StandardScaler(), FairSVM()), {"fairsvm__C": [1, 5]}, cv=2)
    scores = search.fit(X, y, fairsvm__group=group).decision_function(X)
    assert scores[group].mean() == pytest.approx(scores[~group].mean())


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    clf = OneNormSVM(C=np.inf)
    with pytest.raises(InfeasibleError):
        clf.fit(X, y)
    with pytest.raises(NotFittedError):
        clf.predict(X)
    before = pickle.dumps(clf.fit(*G(10, 12, 3)))
    with pytest.raises(InfeasibleError):
        clf.fit(X, y)
    assert pickle.dumps(clf) == before


def test_a_refit_forgets_the_last_one():
    clf = OneNormSVM(kernel="rbf").fit(*G(30, 2, 3)).set_params(kernel="linear").fit(X, y)
    assert vars(clf).keys() == vars(OneNormSVM().fit(X, y)).keys()


def test_later_changes_to_the_data_or_the_parameters_do_not_reach_a_fit():
    data = X.copy()
    clf = TwoNormSVM(kernel="rbf").fit(data, y)
    before = clf.decision_function(X)
    data[:] = 0
    assert (clf.set_params(gamma=9, standardize=True).decision_function(X) == before).all()


def test_a_patched_formulate_is_the_one_that_is_solved(monkeypatch):
    stock = OneNormSVM.formulate
    monkeypatch.setattr(OneNormSVM, "formulate", lambda self, X, y, weight: stock(self, X, y, 7 * weight))
    assert OneNormSVM(standardize=True).fit(X, y).objective_ == pytest.approx(one_norm_optimum(standardized(X), y, 7))


def test_the_base_class_says_what_to_write():
    with pytest.raises(NotImplementedError, match="must define formulate"):
        ModelClassifier().fit(X, y)


def test_progress_is_shown_only_when_asked(capfd):
    OneNormSVM().fit(*G(30, 2, 3))
    assert capfd.readouterr() == ("", "")
    OneNormSVM(verbose=True).fit(*G(30, 2, 3))
    assert "3/3" in capfd.readouterr().err
