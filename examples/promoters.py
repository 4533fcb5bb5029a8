"""Recognise promoters in DNA, with and without the rules of the domain theory (models/promoters.rules)."""

from time import perf_counter

from sklearn.model_selection import LeaveOneOut, cross_val_predict

from mpsvm import OneNormSVM, datasets

# Leave-one-out errors of Towell, Shavlik and Noordewier (AAAI 1990), as UCI's promoters.names reports them.
PUBLISHED = {
    "KBANN (a network built from the rules)": 4,
    "Backpropagation, one hidden layer": 8,
    "O'Neill's method": 12,
    "Nearest neighbours, k = 3": 13,
    "ID3": 19,
}


def main():
    promoters = datasets.load("promoters")
    X, y = promoters.data, promoters.target
    classifiers = {
        "1-norm SVM with the rules": OneNormSVM(C=1, knowledge=promoters.rules, knowledge_weight=1, domain=(0, 1)),
        "1-norm SVM without the rules": OneNormSVM(C=1),
    }

    print(f"Promoters: leave-one-out errors on {len(y)} sequences\n")
    print(f"{'Measured here':<42}{'errors':>6}{'seconds':>9}")
    for name, clf in classifiers.items():
        start = perf_counter()
        errors = (cross_val_predict(clf, X, y, cv=LeaveOneOut()) != y).sum()
        print(f"  {name:<40}{errors:>6}{perf_counter() - start:>9.1f}")
    print("Published")
    for name, errors in PUBLISHED.items():
        print(f"  {name:<40}{errors:>6}")
    print(
        "\nThe parameters are fixed, not tuned: C = knowledge_weight = 1 and domain = (0, 1).\n"
        "The published figures are those of Towell, Shavlik and Noordewier (AAAI 1990), taken second hand\n"
        "from UCI's promoters.names. No published figure for the knowledge-based SVM could be verified."
    )


if __name__ == "__main__":
    main()
