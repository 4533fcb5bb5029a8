"""Time save, load and export, at one size and at ten times that: ``python -m tests.benchmarks.files``."""

import tempfile
import time
from pathlib import Path

import numpy as np

import mpsvm


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return f"{time.perf_counter() - start:.3f} s"


def size(path):
    return f"{path.stat().st_size / 1e6:.2f} MB"


def main(folder):
    rng, model = np.random.default_rng(0), folder / "model.mpsvm"
    mpsvm.save(mpsvm.NearestMeans().fit([[0], [1]], [0, 1]), model)  # so that no import is timed
    for rows in 10_000, 100_000:
        X = rng.normal(size=(rows, 20))
        y = X[:, 0] + rng.normal(size=rows) > 0
        for path in folder / "model.lp", folder / "model.mps":
            print(f"export {rows:,} x 20 to {path.suffix}:", seconds(mpsvm.OneNormSVM().export, X, y, path), size(path))
        fits = {
            f"ProximalSVM, {rows // 50:,} features": mpsvm.ProximalSVM().partial_fit(X.reshape(1000, -1), y[:1000]),
            f"KernelSVM, {rows // 1000} classes": mpsvm.KernelSVM().fit(X[: rows // 50], np.arange(rows // 50) // 20),
        }
        for name, clf in fits.items():
            print(f"{name}: save", seconds(mpsvm.save, clf, model), "load", seconds(mpsvm.load, model), size(model))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
