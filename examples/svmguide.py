"""Scale, then tune: the examples of Hsu, Chang and Lin's "A Practical Guide to Support Vector Classification"."""

from common import Table, accuracy, main, stratified
from sklearn.preprocessing import MinMaxScaler

from mpsvm import KernelSVM, WarmGridSearchCV, datasets

QUICK = {"search": False}
PUBLISHED = {  # the tuned parameters and the three accuracies
    "svmguide1": ({"C": 2, "gamma": 2}, [66.925, 96.15, 96.875]),
    "svmguide3": ({"C": 128, "gamma": 0.125}, [2.4390, 12.1951, 87.8049]),
}


def run(search=True):
    """search: also choose C and gamma by a grid search of our own."""
    results = {}
    for name, (tuned, published) in PUBLISHED.items():
        data = datasets.load(name)
        scale = MinMaxScaler((-1, 1)).fit(data.data).transform
        raw, scaled = (data.data, data.test_data), (scale(data.data), scale(data.test_data))
        default = {"C": 1, "gamma": 1 / data.data.shape[1]}
        steps = [
            ("LIBSVM's defaults", default, raw, published[0]),
            ("scaled", default, scaled, published[1]),
            ("scaled, the guide's pair", tuned, scaled, published[2]),
        ]
        if search:
            best = WarmGridSearchCV(KernelSVM(), cv=stratified(5), refit=False).fit(scaled[0], data.target).best_params_
            steps.append(("scaled, our grid's pair", best, scaled, None))
        for step, pair, (train, test), theirs in steps:
            fits = (KernelSVM(tol=tol, **pair).fit(train, data.target) for tol in (1e-6, 1e-3))
            optimum, early = (accuracy(fit, test, data.test_target) for fit in fits)
            results[name, step] = pair | {"optimum": optimum, "tol = 1e-3": early, "published": theirs}
    caption = (
        "Test accuracy in %, with fixed parameters; scaled is to [-1, 1]. The published figures are the guide's, as "
        "others have copied or rerun them. One test row of scaled svmguide1 lies 0.0002 from the boundary, so a solver "
        "that stops early may flip it."
    )
    if search:
        caption += " Our grid's pair is nested: 5 folds of the training rows choose it, and it depends on the folds."
    return {"accuracy": Table(results, ["data", "step"], caption, 4, {"C": "g", "gamma": ".3g"})}


if __name__ == "__main__":
    main(run, QUICK)
