"""Edit a model, add a rule, and check both. Runs offline, on scikit-learn's breast cancer data."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from mpsvm import OneNormSVM, Rule


class MonotoneSVM(OneNormSVM):
    """No measurement makes a tumour look less malignant by being larger."""

    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        model.constraints["monotone"] = model.w >= 0
        return model


def main():
    cancer = load_breast_cancer(as_frame=True)
    X, y = cancer.data, cancer.target_names[cancer.target]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

    # An illustration, not medical knowledge. It speaks of every input within the ranges seen in training.
    rule = Rule("`worst radius` >= 25 and `worst concave points` >= 0.2", label="malignant")
    shared = {"C": 0.1, "standardize": True, "domain": (X_train.min(), X_train.max())}

    for title, clf in {
        "The stock 1-norm SVM": OneNormSVM(**shared),
        "With monotone weights and the rule": MonotoneSVM(knowledge=rule, knowledge_weight=float("inf"), **shared),
    }.items():
        clf.fit(X_train, y_train)
        (audit,) = clf.audit(rule)
        verdict = "holds on all of its region" if audit.holds else "is broken"
        print(title)
        print(f"  test accuracy  {clf.score(X_test, y_test):.1%}")
        print(f"  features used  {(clf.coef_ != 0).sum()} of {X.shape[1]}")
        print(f"  certificate    {clf.certificate_}")
        print(f"  audit          the rule {verdict} (worst margin {audit.worst_margin:.2f})\n")
    print(f"The rule: {rule}")


if __name__ == "__main__":
    main()
