"""The scikit-learn classifier that any declared model becomes."""

import copy
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mpsvm.arrays import Array, Matrix
from mpsvm.knowledge import Rule, RuleAudit, rule_classes
from mpsvm.modelling.auditing import audit
from mpsvm.modelling.fitted_state import FittedAttributes
from mpsvm.modelling.fitting import fit_to
from mpsvm.modelling.model import Model
from mpsvm.modelling.parameters import AnnotatedEstimator, check_parameters
from mpsvm.modelling.training_set import TrainingSet, checked_points, name_features, training_set
from mpsvm.multiclass import class_scores


class ModelClassifier(FittedAttributes, ClassifierMixin, AnnotatedEstimator):
    """A classifier that is defined by an optimisation model. Subclass it and write `formulate`.

    Annotated class attributes become keyword parameters, beside the shared ones below.

    Parameters
    ----------
    kernel : "linear", "poly", "rbf", "tanh", "precomputed" or a function k(X, Z)
        With any but "linear", `formulate` gets ``k(X, basis)`` in place of X.
    gamma, degree, coef0
        The named kernel's parameters. ``gamma="scale"`` is 1 / (features * the variance of X's entries).
    basis : None, int, float or array
        With a kernel: every training row, a count or a fraction of them drawn at random, or given points.
    knowledge : Rule or list of Rule
        Regions whose label is known.
    knowledge_weight : "auto" or float
        The price of breaking a rule; ``inf`` forbids it. "auto" is the model's `C`, and ``inf`` without data.
    domain : (low, high) or {name: (low, high)}
        Bounds that every input obeys. They narrow the rules' regions.
    standardize : bool
        Centre and scale the features inside the fit. Rules, `domain` and `coef_` stay in the user's units.
    multiclass : "ovr" or "ovo"
        One class against the rest, or one against one.
    class_weight : None, "balanced" or dict
        Multiplies each class's row weights.
    solver : str
        "auto", or the name of a CVXPY solver ("highs", "osqp", "clarabel", ...) that gets the model whole.
    tol : float
        The largest relative gap and violation that the certificate calls optimal.
    time_limit : float or None
        Seconds for the whole fit, after which the best answer so far is kept, with a warning.
    n_jobs : int or None
        Threads for the two-class problems; None uses the cores that are free.
    verbose : bool
        Show progress.
    random_state : int, RandomState or None
        Seeds the draw of the basis.

    Attributes
    ----------
    coef_, intercept_ : arrays with a row for each two-class problem
        With a kernel, `basis_` and `dual_coef_` stand in place of `coef_`.
    support_ : array
        The training rows with a non-zero multiplier on "margin", or else those on or inside the margin.
    objective_, terms_, duals_
        The objective's value, each term's value, and each constraint's multipliers.
    certificate_ : Certificate
        The evidence that the answer is optimal.
    history_, n_iter_
        The objective after each solve, and the number of solves.
    estimators_ : list
        With more than two classes, the two-class fits.

    Examples
    --------
    >>> import cvxpy as cp
    >>> class MySVM(ModelClassifier):
    ...     C: float = 1.0
    ...
    ...     def formulate(self, X, y, weight):
    ...         w, b = cp.Variable(X.shape[1]), cp.Variable()
    ...         error = self.C * weight @ cp.pos(1 - cp.multiply(y, X @ w + b))
    ...         return Model(w, b, terms={"error": error, "norm": cp.norm1(w)})
    >>> clf = MySVM(C=10).fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> clf.coef_, clf.intercept_, clf.certificate_.status
    (array([[1.]]), array([-2.]), 'optimal')
    """

    kernel: Any = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    basis: Any = None
    knowledge: Rule | Collection[Rule] | None = None
    knowledge_weight: float | str = "auto"
    domain: Any = None
    standardize: bool = False
    multiclass: str = "ovr"
    class_weight: dict[Any, float] | str | None = None
    solver: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = None

    def formulate(self, X: Matrix, y: Array, weight: Array) -> Model:
        """The model of one two-class problem.

        X is a NumPy array or a SciPy CSR array, y is +1 or -1, and `weight` is positive. Further parameters
        are filled from the keywords of `fit`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define formulate(self, X, y, weight).")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **keywords: Any) -> Self:
        """Solve the model on this data. `keywords` go to `formulate`, cut to the rows that it sees."""
        with self._all_or_nothing() as fitted:
            fit_to(fitted, training_set(fitted, X, y, sample_weight, keywords))
        return self

    def fit_knowledge(self, features: int | Iterable[str]) -> Self:
        """Solve the model on the rules alone, with no data. `features` is a list of names, or a count."""
        with self._all_or_nothing() as fitted:
            if self.knowledge is None or not len(classes := rule_classes(self.knowledge)):
                raise ValueError("fit_knowledge needs rules: pass them as knowledge=[Rule(...), ...].")
            name_features(fitted, features)
            fit_to(fitted, TrainingSet.without_rows(fitted, fitted.n_features_in_, classes))
        return self

    def decision_function(self, X: Any) -> Array:
        """A value that is positive for ``classes_[1]`` or, with more than two classes, a score for each."""
        check_is_fitted(self)
        scores = self._scores(checked_points(self, X))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]

    def audit(self, rules: Rule | Iterable[Rule] | None = None) -> list[RuleAudit]:
        """For each rule (by default, of `knowledge`): does its region get its label? If not, where not?"""
        check_is_fitted(self)
        return audit(self, self.knowledge if rules is None else rules)

    def _scores(self, X: Matrix) -> Array:
        products = self._kernel_map.times(X, self.dual_coef_.T) if self._kernel_map else X @ self.coef_.T
        decisions = products + self.intercept_
        return decisions if len(self.classes_) == 2 else class_scores(decisions, self._code)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[Self]:
        """An unfitted copy to work on. This estimator takes over its state only if no error is raised."""
        check_parameters(self)
        draft = copy.copy(self)
        for name in [name for name in vars(draft) if name.endswith("_") and not name.startswith("_")]:
            delattr(draft, name)
        yield draft
        self.__dict__ = draft.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
