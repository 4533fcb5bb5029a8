"""Each reader takes the layouts in which its files are published."""

import numpy as np
import pytest

from mpsvm.datasets.catalogue import CATALOGUE
from mpsvm.datasets.readers import Table, dense_libsvm, sparse_libsvm


def test_training_and_test_rows_get_the_same_one_hot_columns():
    bunch = Table("size colour")(b"1, red, y\n2, sea-green, n\n", b"|comment\n3, blue (dark), y\n\n")
    columns = ["size", "colour_blue_dark", "colour_red", "colour_sea_green"]
    assert list(bunch.data) == list(bunch.test_data) == columns
    assert bunch.data.to_numpy().tolist() == [[1, 0, 1, 0], [2, 0, 0, 1]]
    assert bunch.test_data.to_numpy().tolist() == [[3, 1, 0, 0]]


def test_a_missing_number_drops_the_row_and_a_missing_category_does_not():
    bunch = Table("size colour")(b"1,red,a\n?,red,b\n3,?,c\n")
    assert bunch.data.to_numpy().tolist() == [[1, 1], [3, 0]]
    assert bunch.target.tolist() == ["a", "c"]


def test_libsvm_test_file_has_the_base_and_width_of_the_training_file():
    bunch = sparse_libsvm(b"1 0:2 3:5\n-1 1:4\n", b"1 1:4\n")
    assert bunch.test_data.toarray().tolist() == [[0, 4, 0, 0]]


def test_libsvm_comments_query_ids_and_empty_lines():
    bunch = sparse_libsvm(b"# c\n+1 qid:3 1:2 2:5 # x\n\n-1 qid:3\n")
    assert bunch.data.toarray().tolist() == [[2, 5], [0, 0]]
    assert bunch.target.tolist() == [1, -1]


def test_dense_libsvm_leaves_out_an_unused_column():
    bunch = dense_libsvm(b"1 1:2 3:5 4:0\n-1 3:4 4:0\n", b"1 1:7 4:0\n")
    assert bunch.data.tolist() == [[2, 5], [0, 4]]
    assert bunch.test_data.tolist() == [[7, 0]]


def test_reuters_counts_a_repeated_entry_once():
    bunch = CATALOGUE["reuters"].read(b"+1 1:0.5 1:0.5 3:0.25\n", b"-1 2:1\n")
    assert bunch.data.toarray().tolist() == [[0.5, 0, 0.25]]


def test_pima_reads_openml_and_uci_alike():
    uci = b"1,2,3,4,5,6.5,0.7,8,1\n9,8,7,6,5,4.5,0.3,2,0\n"
    openml = (
        b"% 1. Title\n@relation pima\n@attribute 'class' { tested_negative, tested_positive}\n@data\n"
        b"1,2,3,4,5,6.5,0.7,8,tested_positive\r\n9,8,7,6,5,4.5,0.3,2,tested_negative\r\n%\n"
    )
    from_uci, from_openml = map(CATALOGUE["pima"].read, [uci, openml])
    assert from_uci.data.equals(from_openml.data)
    assert from_uci.target.tolist() == from_openml.target.tolist() == [1, 0]


def test_usps_takes_decimal_labels_and_trailing_spaces():
    bunch = CATALOGUE["usps"].read(b"6.0000 -1.0000 0.5000 \n5.0000 1.0000 0.2500 \n", b"9 -1 1\n")
    assert bunch.data.tolist() == [[-1, 0.5], [1, 0.25]]
    assert bunch.target.dtype.kind == "i"
    assert (bunch.target.tolist(), bunch.test_target.tolist()) == ([6, 5], [9])


def test_mfeat_takes_padded_columns():
    bunch = CATALOGUE["mfeat"].read(*[b"   1  2.5000000e-01\r\n  10  5.0000000e-01\r\n"] * 6)
    assert np.array_equal(bunch.data[:, bunch.views["kar"]], [[1, 0.25], [10, 0.5]])


def test_wpbc_keeps_the_patients_whose_state_at_60_months_is_known():
    patients = [("R", 59, 1), ("R", 61, 2), ("N", 59, 3), ("N", 60, 4), ("N", 61, 5), ("R", 9, "?")]
    lines = [f"7,{outcome},{months},{'0.5,' * 31}{nodes}\n" for outcome, months, nodes in patients]
    bunch = CATALOGUE["wpbc"].read("".join(lines).encode())
    assert bunch.data["lymph_nodes"].tolist() == [1, 2, 5]
    assert bunch.target.tolist() == ["R", "N", "N"]


def test_promoters_refuses_a_truncated_sequence():
    with pytest.raises(ValueError, match="not 57 of the letters"):
        CATALOGUE["promoters"].read(b"+,A,\t" + b"a" * 57 + b"\n-,B,\tacgt")
