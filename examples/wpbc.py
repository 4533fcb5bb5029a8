"""Predict whether breast cancer recurs, from two rules (models/wpbc.rules) and from data."""

import numpy as np
from common import Table, main, stratified
from sklearn.model_selection import cross_val_predict

from mpsvm import OneNormSVM, datasets

QUICK = {}


def run():
    wpbc = datasets.load("wpbc")
    X, y, rules = wpbc.data, wpbc.target, wpbc.rules
    rules_alone = OneNormSVM(knowledge=rules).fit_knowledge(wpbc.feature_names)
    data_alone = OneNormSVM(C=1, standardize=True)
    both = OneNormSVM(C=1, standardize=True, knowledge=rules, knowledge_weight=1)

    classes, counts = np.unique(y, return_counts=True)
    predictions = {
        "Always the larger class": classes[counts.argmax()],
        "Rules alone, no training rows": rules_alone.predict(X),
        "Data alone, ten-fold": cross_val_predict(data_alone, X, y, cv=stratified(10)),
        "Data and rules, ten-fold": cross_val_predict(both, X, y, cv=stratified(10)),
    }
    scores = {name: {"right": sum(said == y), "%": 100 * np.mean(said == y)} for name, said in predictions.items()}
    terms = " ".join(f"{w:+.3g} {name}" for w, name in zip(rules_alone.coef_[0], X.columns, strict=True) if w)
    protocol = (
        f"WPBC: recurrence within 60 months, {len(y)} patients. The ten-fold fits are standardised, with fixed "
        f"parameters: C = knowledge_weight = 1. The rules alone give R where {terms} {rules_alone.intercept_[0]:+.3g} "
        "> 0. No published figure for this experiment could be verified, so none is shown."
    )

    fits = {"rules alone": rules_alone, "data alone": data_alone.fit(X, y), "data and rules": both.fit(X, y)}
    audits = {
        (name, str(audit.rule)): {"verdict": "holds" if audit.holds else "broken", "worst margin": audit.worst_margin}
        for name, clf in fits.items()
        for audit in clf.audit(rules)
    }
    note = (
        "The audit of each fit. With no domain, a rule holds only if every feature that it does not mention has zero "
        "weight. Beside data the rules are soft, so they guide the fit without being guaranteed."
    )
    return {"accuracy": Table(scores, ["method"], protocol), "audit": Table(audits, ["fit to", "rule"], note, 2)}


if __name__ == "__main__":
    main(run, QUICK)
