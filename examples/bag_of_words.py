"""Classify raw text with the bag-of-words kernel: which part of Python's library does a docstring describe?"""

import importlib
import inspect
import platform

from common import Table, main, stratified
from sklearn.model_selection import cross_val_score

from mpsvm import KernelSVM, NearestMeans
from mpsvm.kernels import BagOfWords

QUICK = {}
TOPICS = {
    "numbers": ["math", "cmath", "statistics", "random"],
    "files": ["os.path", "shutil", "tempfile", "glob", "filecmp"],
    "time": ["time", "calendar", "timeit"],
    "code": ["inspect", "ast", "dis", "traceback"],
}
NEW = ["Return the cube root of x.", "Copy a directory to another path.", "Seconds since the epoch."]


def docstrings(modules):
    """Those of the modules' public functions, once each."""
    members = [member for name in modules for member in inspect.getmembers(importlib.import_module(name))]
    functions = [value for name, value in members if inspect.isroutine(value) and not name.startswith("_")]
    return sorted({function.__doc__ for function in functions if function.__doc__})


def run(rows=None):
    """rows: the most docstrings to take for each topic."""
    pairs = [(text, topic) for topic, modules in TOPICS.items() for text in docstrings(modules)[:rows]]
    texts, topics = map(list, zip(*pairs, strict=True))
    words = BagOfWords().normalized()  # so that long documents do not outweigh short ones
    classifiers = {
        "Nearest mean": NearestMeans(kernel=words),
        "SVM on shared words": KernelSVM(kernel=BagOfWords(), C=10),
        "SVM, normalised": KernelSVM(kernel=words, C=10),
        "SVM, with pairs of words": KernelSVM(kernel=words + words**2, C=10),
    }
    scores = {
        name: {"accuracy %": 100 * cross_val_score(clf, texts, topics, cv=stratified(5)).mean()}
        for name, clf in classifiers.items()
    }
    predict = classifiers["SVM, normalised"].fit(texts, topics).predict
    caption = (
        f"{len(texts)} docstrings of Python {platform.python_version()} on {len(TOPICS)} topics. "
        "Means over 5 folds, with fixed parameters: C = 10."
    )
    return {
        "accuracy": Table(scores, ["method"], caption),
        "new_texts": Table({text: {"topic": predict([text])[0]} for text in NEW}, ["text"], "The normalised SVM."),
    }


if __name__ == "__main__":
    main(run, QUICK)
