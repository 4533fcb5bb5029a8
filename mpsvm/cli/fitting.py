"""`mpsvm fit` and `mpsvm export`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mpsvm.cli.data import TrainingData
from mpsvm.cli.models import estimators_for, grids_for
from mpsvm.cli.options import Problem, Reading
from mpsvm.cli.record import Record
from mpsvm.cli.rules import describe_domain, rules_of, with_rules
from mpsvm.errors import ConstantClassifierWarning
from mpsvm.files.saved import is_saved_model, save
from mpsvm.knowledge import read_rules
from mpsvm.modelling.special import why_not_special
from mpsvm.special.stream import MOST_COLUMNS, LearnsIncrementally

GRID_FOLDS = 5

Report = tuple[str, dict[str, Any]]  # for people, and for --json


def fit_and_report(
    problem: Problem, reading: Reading, model: str, grid: list[str] | None, output: Path | None
) -> Report:
    if output and output.is_file() and output.stat().st_size and not is_saved_model(output):
        raise ValueError(f"{output} is not a saved model, and would be lost. Give -o another name, or delete it.")
    [estimator] = estimators_for([model], problem)
    [choices] = grids_for([estimator], grid)
    rules = read_rules(problem.rules) if problem.rules else []
    data = TrainingData(problem, reading)
    clf = with_rules(estimator, rules, data.coding, problem.domain)
    if data.is_long and not choices and _can_stream(clf, data):
        for rows in data.parts():
            X, y, keywords = data.arguments(rows, data.coding)
            clf.partial_fit(X, y, **keywords)
        accuracy = None  # it would take another pass
    else:
        X, y, keywords = data.arguments(data.whole(), data.coding)
        clf = tuned(clf, choices, X, y, keywords) if choices else _fit_with_progress(clf, X, y, keywords)
        accuracy = clf.score(X, y, keywords.get("sample_weight"))
    (about_data, record), summary = data.described(), clf.summary()
    if output:
        has_own_domain = getattr(estimator, "domain", None) is not None
        save(clf, output, Record(data.coding, None if has_own_domain else problem.domain or []).as_metadata())

    closing = [describe_domain(clf.domain)] if rules_of(clf) else []
    if not all(verdict.holds for verdict in summary.rules) and clf.knowledge_weight != np.inf:
        closing.append("Rules are soft. To enforce them, give --set knowledge_weight=inf.")
    if accuracy is not None:
        closing.append(f"Accuracy on the training rows: {accuracy:.1%}. 'mpsvm cv' estimates it on new ones.")
    closing.append(f"Saved as {output}." if output else "Not saved: give -o MODEL for that.")
    extras = {"data": record, "training_accuracy": accuracy, "saved": output and str(output)}
    return "\n\n".join([about_data, str(summary), "\n".join(closing)]), summary.to_dict() | extras


def tuned(estimator: Any, choices: dict[str, list[Any]], X: Any, y: Any, keywords: dict[str, Any]) -> Any:
    """The estimator, fitted with the choices that do best in a cross-validation on these rows."""
    from sklearn.model_selection import StratifiedKFold

    from mpsvm.search import WarmGridSearchCV

    folds = StratifiedKFold(GRID_FOLDS, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConstantClassifierWarning):  # a grid's smallest C often is
        search = WarmGridSearchCV(estimator, choices, folds, refit=False, error_score="raise").fit(X, y, **keywords)
    return estimator.set_params(**search.best_params_).fit(X, y, **keywords)


def export_program(problem: Problem, reading: Reading, model: str, output: Path) -> Report:
    [estimator] = estimators_for([model], problem)
    if not hasattr(estimator, "export"):
        raise ValueError(f"{type(estimator).__name__} is not defined by a program, so there is none to export.")
    data = TrainingData(problem, reading)
    clf = with_rules(estimator, read_rules(problem.rules) if problem.rules else [], data.coding, problem.domain)
    X, y, keywords = data.arguments(data.whole(), data.coding)
    files = list(map(str, clf.export(X, y, output, **keywords)))
    units = " Its features are standardised, unless you give --set standardize=false." * clf.standardize
    return f"Wrote {', '.join(files)}.{units}", {"files": files, "standardized": clf.standardize}


def _can_stream(estimator: Any, data: TrainingData) -> bool:
    """Whether learning block by block gives the result of one fit."""
    if not isinstance(estimator, LearnsIncrementally) or why_not_special(estimator):
        return False
    clf: Any = estimator
    is_plain = clf.kernel == "linear" and not (clf.refine or clf.window or data.problem.unlabeled)
    return is_plain and data.coding.width <= MOST_COLUMNS


def _fit_with_progress(clf: Any, X: Any, y: Any, keywords: dict[str, Any]) -> Any:
    if not (sys.stderr.isatty() and hasattr(clf, "verbose")):
        return clf.fit(X, y, **keywords)
    return clf.set_params(verbose=True).fit(X, y, **keywords).set_params(verbose=False)
