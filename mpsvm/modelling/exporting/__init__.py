"""Write the declared model as an .lp or an .mps file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import highspy
import numpy as np

from mpsvm.arrays import Array
from mpsvm.atomic import atomic_write
from mpsvm.modelling.exporting.named_program import NamedProgram, named_program
from mpsvm.modelling.exporting.names import safe_labels
from mpsvm.modelling.fit import Fit
from mpsvm.modelling.fitting import prepared_fit, solve_rounds
from mpsvm.modelling.kernel_rules import SampledKnowledge, rounds_of
from mpsvm.modelling.training_set import TrainingSet, feature_names
from mpsvm.solvers import highs
from mpsvm.solvers.program import SolverFailure

COMMENT_MARKS = {".lp": "\\", ".mps": "*"}
LARGEST = 1e15  # HiGHS refuses such a coefficient, and readers take far larger limits for infinite


def checked_path(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in COMMENT_MARKS:
        raise ValueError(f"The name of the file gives its format, and must end in .lp or .mps; got {str(path)!r}.")
    return Path(path)


def export(estimator: Any, data: TrainingSet, path: Path) -> list[Path]:
    """No file is touched until every problem has been compiled and written out."""
    with prepared_fit(estimator, data) as first, tempfile.TemporaryDirectory() as folder:
        fit = next(rounds_of(first))
        if isinstance(fit.knowledge, SampledKnowledge):  # only solving shows which points the rules need
            fit = solve_rounds(first)[0]
        numbers, suffix = range(len(fit.problems)), path.suffix.lower()
        paths = [path.with_stem(f"{path.stem}_{p}") for p in numbers] if len(numbers) > 1 else [path]
        drafts = [Path(folder, f"{p}{suffix}") for p in numbers]
        for draft, sides in zip(drafts, fit.problems, strict=True):
            _write(named_program(estimator, fit.problem(sides)), estimator.maximizes, draft)
        for target, draft, sides in zip(paths, drafts, fit.problems, strict=True):
            with atomic_write(target, "wb") as file, draft.open("rb") as body:
                file.writelines(f"{COMMENT_MARKS[suffix]} {note:.250}\n".encode() for note in _notes(fit, sides))
                shutil.copyfileobj(body, file)
    return paths


def _write(named: NamedProgram, maximizes: bool, path: Path) -> None:
    program, sign = named.program, -1 if maximizes else 1
    limits = np.concatenate([*named.bounds, *named.row_bounds])
    numbers = program.cost, program.quadratic.value, named.matrix.data, limits[np.isfinite(limits)]
    if (largest := max(np.abs(each).max(initial=0) for each in numbers)) >= LARGEST:
        raise ValueError(
            f"The model holds the number {largest:g}, and solvers read only those below {LARGEST:g} as written. "
            "Use standardize=True for large features, and inf for a hard margin or no limit."
        )
    solver = highs.load(sign * program.cost, named.bounds, named.matrix.T.tocsr(), named.row_bounds, program.integer)
    solver.changeObjectiveOffset(sign * program.offset)
    if maximizes:
        solver.changeObjectiveSense(highspy.ObjSense.kMaximize)
    if len(program.quadratic):
        columns, lower = len(program.cost), program.quadratic[program.quadratic.row >= program.quadratic.column]
        P, triangular = lower.to_csr(columns, columns).tocsc(), int(highspy.HessianFormat.kTriangular)
        solver.passHessian(columns, P.nnz, triangular, P.indptr, P.indices, sign * P.data)
    for number, name in enumerate(named.columns):
        solver.passColName(number, name)
    for number, name in enumerate(named.rows):
        solver.passRowName(number, name)
    if solver.writeModel(str(path)) == highspy.HighsStatus.kError:
        raise SolverFailure(f"HiGHS could not write {path}")


def _notes(fit: Fit, sides: Array) -> Iterator[str]:
    """The comments at the top of a file. Quoting in ASCII keeps the user's text inside its line."""
    estimator, classes, units = fit.estimator, fit.data.classes, fit.standardizer
    yield f"The model of {type(estimator).__name__!a} on {np.count_nonzero(sides[fit.data.labels])} rows, from mpsvm."
    if not estimator.joint:
        yield f"y = +1 for {classes[sides > 0].tolist()!a}"
        yield f"y = -1 for {classes[sides < 0].tolist()!a}"
    if fit.kernel_map is None:
        names = feature_names(estimator)
        for name, label, mean, scale in zip(names, safe_labels(names), units.mean, units.scale, strict=True):
            if estimator.standardize:
                yield f"{label} stands for ({name!a:.100} - {mean:.17g}) / {scale:.17g}"
            elif label != name:
                yield f"{label} stands for {name!a}"
