"""`thread_map` quiets BLAS for its work, and leaves it as it was."""

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from cds_gym._support.threads import _blas, thread_map


def blas_threads(_=None):
    return {library["num_threads"] for library in _blas().info()}


def test_blas_has_one_thread_inside_nested_maps_and_its_own_again_after_an_error():
    with threadpool_limits(2, "blas"):
        before = ThreadpoolController().info()
        inside = thread_map(lambda _: [*thread_map(blas_threads, range(3)), blas_threads()], range(4))
        assert inside == [[{1}] * 4] * 4
        with pytest.raises(ZeroDivisionError):
            thread_map(lambda item: 1 / item, range(3))
        assert ThreadpoolController().info() == before
