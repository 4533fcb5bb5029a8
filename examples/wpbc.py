"""Predict whether breast cancer recurs, from two rules (models/wpbc.rules) and from data."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from mpsvm import OneNormSVM, datasets


def main():
    wpbc = datasets.load("wpbc")
    X, y, rules = wpbc.data, wpbc.target, wpbc.rules
    folds = StratifiedKFold(10, shuffle=True, random_state=0)

    rules_alone = OneNormSVM(knowledge=rules).fit_knowledge(wpbc.feature_names)
    data_alone = OneNormSVM(C=1, standardize=True)
    both = OneNormSVM(C=1, standardize=True, knowledge=rules, knowledge_weight=1)
    classes, counts = np.unique(y, return_counts=True)
    predictions = {
        "Always the larger class": classes[counts.argmax()],
        "Rules alone, no training rows": rules_alone.predict(X),
        "Data alone, ten-fold": cross_val_predict(data_alone, X, y, cv=folds),
        "Data and rules, ten-fold": cross_val_predict(both, X, y, cv=folds),
    }

    print(f"WPBC: recurrence within 60 months, {len(y)} patients\n")
    print(f"{'':<32}{'right':>10}{'accuracy':>10}   published")
    for name, predicted in predictions.items():
        right = (predicted == y).sum()
        print(f"{name:<32}{f'{right} of {len(y)}':>10}{right / len(y):>10.1%}   none verified")
    print(
        "\nNo published figure for this experiment could be verified, so none is shown.\n"
        "The ten-fold fits are standardised, with fixed parameters: C = knowledge_weight = 1.\n"
    )

    used = np.flatnonzero(rules_alone.coef_[0])
    terms = " ".join(f"{rules_alone.coef_[0, j]:+.3g} {X.columns[j]}" for j in used)
    print(f"From the rules alone: R where {terms} {rules_alone.intercept_[0]:+.3g} > 0")
    for name, clf in {
        "rules alone": rules_alone,
        "data alone": data_alone.fit(X, y),
        "data and rules": both.fit(X, y),
    }.items():
        print(f"\nAudit of the fit to {name}")
        for audit in clf.audit(rules):
            verdict = "holds" if audit.holds else "broken"
            print(f"  {audit.rule}: {verdict}, worst margin {audit.worst_margin:.3g}")
    print(
        "\nWith no domain, a rule holds only if every feature that it does not mention has zero weight.\n"
        "Beside data the rules are soft, so they guide the fit without being guaranteed."
    )


if __name__ == "__main__":
    main()
