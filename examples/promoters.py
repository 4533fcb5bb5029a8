"""Recognise promoters in DNA, with and without the rules of the domain theory (models/promoters.rules)."""

from common import Table, main
from sklearn.model_selection import LeaveOneOut, cross_validate

from mpsvm import OneNormSVM, datasets

QUICK = {}
PUBLISHED = {
    "KBANN (a network built from the rules)": 4,
    "Backpropagation, one hidden layer": 8,
    "O'Neill's method": 12,
    "Nearest neighbours, k = 3": 13,
    "ID3": 19,
}


def run():
    promoters = datasets.load("promoters")
    classifiers = {
        "1-norm SVM with the rules": OneNormSVM(C=1, knowledge=promoters.rules, knowledge_weight=1, domain=(0, 1)),
        "1-norm SVM without the rules": OneNormSVM(C=1),
    }
    results = {}
    for name, clf in classifiers.items():
        found = cross_validate(clf, promoters.data, promoters.target, cv=LeaveOneOut(), error_score="raise")
        results["here", name] = {"errors": (found["test_score"] == 0).sum(), "seconds": found["fit_time"].sum()}
    results |= {("published", name): {"errors": errors} for name, errors in PUBLISHED.items()}
    caption = (
        f"Leave-one-out errors on {len(promoters.target)} sequences, with fixed parameters: C = knowledge_weight = 1, "
        "domain = (0, 1). The published figures are those of Towell, Shavlik and Noordewier (AAAI 1990), taken second "
        "hand from UCI's promoters.names. No published figure for the knowledge-based SVM could be verified."
    )
    return {"errors": Table(results, ["source", "method"], caption)}


if __name__ == "__main__":
    main(run, QUICK)
