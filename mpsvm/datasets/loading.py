"""From the name of a data set to its checked arrays."""

from pathlib import Path

from sklearn.utils import Bunch

from mpsvm.datasets.catalogue import CATALOGUE, DataSet
from mpsvm.datasets.sources import contents_of
from mpsvm.errors import suggestion

RULES_FOLDER = Path(__file__).with_name("rules")


def names() -> list[str]:
    """The names that `load` takes, in alphabetical order."""
    return sorted(CATALOGUE)


def load(name: str) -> Bunch:
    """Read a public data set from the folder `MPSVM_DATA`, or else download it once.

    Returns
    -------
    Bunch
        Always `data`, `target`, `feature_names` and `credit`. Where the set has them, also `test_data` and
        `test_target`, `rules`, `domain`, and `views` (a name for each group of column indices).

    Raises
    ------
    FileNotFoundError
        A file is absent and could not be downloaded. The message says which file to put where.
    ValueError
        The name is unknown, or a file does not hold the data set.

    Examples
    --------
    >>> load("two-spirals").data.shape
    (194, 2)
    """
    data_set = _look_up(name)
    with contents_of(name, data_set.files) as contents:
        bunch = data_set.read(*contents)
        _check_shape(bunch, data_set)
    # Columns without names get those that a rule knows them by.
    numbered = [f"x{column}" for column in range(bunch.data.shape[1])]
    bunch.feature_names = list(getattr(bunch.data, "columns", numbered))
    bunch.credit = data_set.credit
    if data_set.rules:
        from mpsvm.knowledge import read_rules  # here, so that the other sets load without it

        bunch.rules = read_rules(RULES_FOLDER / data_set.rules)
    return bunch


def _look_up(name: str) -> DataSet:
    if name in CATALOGUE:
        return CATALOGUE[name]
    hint = suggestion(str(name), CATALOGUE).strip() or f"The names are {', '.join(names())}."
    raise ValueError(f"There is no data set named {name!r}. {hint}")


def _check_shape(bunch: Bunch, data_set: DataSet) -> None:
    if bunch.data.shape != data_set.shape:
        raise ValueError(f"the data has shape {bunch.data.shape}, not {data_set.shape}")
    test_rows = len(bunch.get("test_target", ()))
    if test_rows != data_set.test_rows:
        raise ValueError(f"the test data has {test_rows} rows, not {data_set.test_rows}")
