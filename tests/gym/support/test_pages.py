"""Pages hold what an array of records holds, for Python and for compiled loops."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from cds_gym._support.pages import ROWS, Pages, row_reader

RECORD = np.dtype([("count", "i4"), ("level", "f4"), ("bits", "u4")])
row = row_reader(RECORD)


def random_records(count, rng):
    records = np.empty(count, RECORD)
    records["count"], records["bits"] = rng.integers(-99, 99, count), rng.integers(2**32, size=count)
    records["level"] = rng.normal(size=count)
    return records


@given(st.integers(1, 3 * ROWS + 1), st.integers(0, 2**32 - 1))
def test_any_rows_read_and_write_as_in_a_plain_array(count, seed):
    rng = np.random.default_rng(seed)
    plain = random_records(count, rng)
    pages, rows = Pages(plain), rng.permutation(count)[: rng.integers(count + 1)]
    np.testing.assert_array_equal(pages[rows], plain[rows])
    pages[rows] = plain[rows] = random_records(len(rows), rng)
    np.testing.assert_array_equal(pages.records(), plain)


def test_a_compiled_loop_changes_the_fields_that_it_names():
    @njit
    def scale(words, count):
        for i in range(count):
            record = row(words[i // ROWS], i % ROWS)
            record.level *= np.float32(record.count)

    plain = random_records(ROWS + 5, np.random.default_rng(0))
    pages = Pages(plain)
    scale(pages.words, pages.count)
    plain["level"] *= plain["count"].astype(np.float32)
    np.testing.assert_array_equal(pages.records(), plain)
