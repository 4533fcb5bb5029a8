"""`mpsvm cv`. Whatever is learned from data (fill values, the domain, the choice in a grid) is learned in each fold."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from mpsvm.cli.data import TrainingData
from mpsvm.cli.fitting import Report, tuned
from mpsvm.cli.models import estimators_for, grids_for, takes_keyword
from mpsvm.cli.options import Problem, Reading
from mpsvm.cli.rules import takes_rules, with_rules
from mpsvm.cli.terminal import progress
from mpsvm.files.rows import Rows, targets
from mpsvm.knowledge import Rule, read_rules
from mpsvm.special.proximal import ChoosesC


@dataclass
class Entry:
    """A model, and its result on each fold."""

    name: str
    estimator: Any
    choices: dict[str, list[Any]]
    rules: list[Rule]
    accuracies: list[float] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)


def compare(
    problem: Problem, reading: Reading, models: list[str], grid: list[str] | None, folds: int, seed: int
) -> Report:
    entries = list(_entries(problem, models, grid))
    data = TrainingData(problem, reading)
    rows = data.whole()
    labels = targets(rows, data.classes)
    label, fewest = data.counts.most_common()[-1]
    if fewest < 2 or folds > max(data.counts.values()):
        raise ValueError(f"The class {label!r} has too few rows, {fewest}, for {folds} --folds.")
    splits = list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))
    for entry, (train, test) in progress(list(product(entries, splits)), "Cross-validating", "fits"):
        try:
            _run_fold(entry, data, rows[train], rows[test])
        except ValueError as error:  # only a fit shows whether a model with `gram` is dual, and so takes no rules
            if not (entry.rules and (entry.estimator.gram or isinstance(entry.estimator, ChoosesC))):
                raise
            warnings.warn(f"{entry.name} is shown only without the rules. {error}", stacklevel=1)
    entries = [entry for entry in entries if len(entry.accuracies) == folds]

    about_data, record = data.described()
    sizes = np.bincount(rows.labels.codes, rows.per_row.get("sample_weight"))  # weighted, as the accuracies are
    baseline = float(sizes.max() / sizes.sum())
    parameters = "nested: chosen in each training fold" if any(entry.choices for entry in entries) else "fixed"
    heading = (
        f"Accuracy on {folds} stratified folds (seed {seed}), with its standard error. Parameters are {parameters}."
    )
    table = [_line(entry) for entry in entries] + [("always the largest class", f"{baseline:6.1%}")]
    width = max(len(name) for name, _ in table)
    text = "\n".join([about_data, "", heading, *(f"  {name:{width}}  {result}" for name, result in table)])
    results = list(map(_record, entries))
    return text, {"data": record, "folds": folds, "seed": seed, "largest_class": baseline, "models": results}


def _entries(problem: Problem, models: list[str], grid: list[str] | None) -> Iterator[Entry]:
    estimators = estimators_for(models, problem)
    rules = read_rules(problem.rules) if problem.rules else []
    if rules and not any(map(takes_rules, estimators)):
        raise ValueError("None of these models takes rules. Add one that does, such as --model one-norm.")
    for name, estimator, choices in zip(models, estimators, grids_for(estimators, grid), strict=True):
        yield Entry(name, estimator, choices, [])
        if rules and takes_rules(estimator):
            yield Entry(name, estimator, choices, rules)


def _run_fold(entry: Entry, data: TrainingData, train: Rows, test: Rows) -> None:
    coding = data.coding.measured_on(train)
    clf = with_rules(clone(entry.estimator), entry.rules, coding, data.problem.domain)
    X, y, keywords = data.arguments(train, coding)
    keywords = {name: value for name, value in keywords.items() if takes_keyword(clf, name)}
    clf = tuned(clf, entry.choices, X, y, keywords) if entry.choices else clf.fit(X, y, **keywords)
    weight = test.per_row.get("sample_weight")
    entry.accuracies.append(float(clf.score(coding.filled(test), targets(test, data.classes), weight)))
    if entry.choices:
        entry.chosen.append(", ".join(f"{name}={getattr(clf, name)}" for name in entry.choices))


def _record(entry: Entry) -> dict[str, Any]:
    return {
        "model": entry.name,
        "rules": bool(entry.rules),
        "accuracy": float(np.mean(entry.accuracies)),
        "standard_error": float(np.std(entry.accuracies, ddof=1) / np.sqrt(len(entry.accuracies))),
        "accuracies": entry.accuracies,
        "chosen": entry.chosen,
    }


def _line(entry: Entry) -> tuple[str, str]:
    record = _record(entry)
    commonest = [f"  {choice} in {count} folds" for choice, count in Counter(entry.chosen).most_common(1)]
    result = f"{record['accuracy']:6.1%} ± {record['standard_error']:.1%}{''.join(commonest)}"
    return entry.name + " with rules" * bool(entry.rules), result
