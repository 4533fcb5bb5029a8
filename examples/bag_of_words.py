"""Classify raw text with the bag-of-words kernel: which part of Python's library does a docstring describe?"""

import argparse
import importlib
import inspect

from sklearn.model_selection import StratifiedKFold, cross_val_score

from mpsvm import KernelSVM, NearestMeans
from mpsvm.kernels import BagOfWords

TOPICS = {
    "numbers": ["math", "cmath", "statistics", "random"],
    "files": ["os.path", "shutil", "tempfile", "glob", "filecmp"],
    "time": ["time", "calendar", "timeit"],
    "code": ["inspect", "ast", "dis", "traceback"],
}


def docstrings(modules):
    """Those of the modules' public functions, once each."""
    members = [member for name in modules for member in inspect.getmembers(importlib.import_module(name))]
    functions = [value for name, value in members if inspect.isroutine(value) and not name.startswith("_")]
    return sorted({function.__doc__ for function in functions if function.__doc__})


def main(most=None):
    pairs = [(text, topic) for topic, modules in TOPICS.items() for text in docstrings(modules)[:most]]
    texts, topics = map(list, zip(*pairs, strict=True))
    words = BagOfWords().normalized()  # so that long documents do not outweigh short ones
    classifiers = {
        "Nearest mean": NearestMeans(kernel=words),
        "SVM on shared words": KernelSVM(kernel=BagOfWords(), C=10),
        "SVM, normalised": KernelSVM(kernel=words, C=10),
        "SVM, with pairs of words": KernelSVM(kernel=words + words**2, C=10),
    }
    print(f"{len(texts)} docstrings on {len(TOPICS)} topics. Five-fold accuracy %, with fixed parameters:\n")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, clf in classifiers.items():
        print(f"{name:<28}{100 * cross_val_score(clf, texts, topics, cv=folds).mean():.1f}")

    new = ["Return the cube root of x.", "Copy a directory to another path.", "Seconds since the epoch."]
    print()
    for text, topic in zip(new, classifiers["SVM, normalised"].fit(texts, topics).predict(new), strict=True):
        print(f"{topic:<9}{text}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, help="docstrings for each topic")
    main(**vars(parser.parse_args()))
