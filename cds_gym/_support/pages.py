"""Records stored field by field, `ROWS` to a page, so that a compiled loop handles many at once.

Numba runs a loop over ordinary records one record at a time. In a page, each field's values lie side by side,
and `row` still looks like a record: so the same plain function becomes vector instructions.
Every field takes four bytes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils

from cds_gym._support.lanes import intrinsic

ROWS = 64
_WORD_BYTES = 4


class Pages:
    """An array of records in pages. Indexing it by an array of rows copies records out, or in."""

    def __init__(self, records: np.ndarray) -> None:
        self.count, self._dtype = len(records), records.dtype
        words = records.itemsize // _WORD_BYTES
        self.words = np.zeros((-(-self.count // ROWS), words, ROWS), np.uint32)
        self[np.arange(self.count)] = records

    def records(self) -> np.ndarray:
        """A copy of all the records."""
        return self[np.arange(self.count)]

    def __getitem__(self, rows: Any) -> np.ndarray:
        page, place = np.divmod(rows, ROWS)
        return np.ascontiguousarray(self.words[page, :, place]).view(self._dtype)[:, 0]

    def __setitem__(self, rows: Any, records: np.ndarray) -> None:
        page, place = np.divmod(rows, ROWS)
        self.words[page, :, place] = records[:, None].view(np.uint32)

    @contextmanager
    def opened(self) -> Iterator[np.ndarray]:
        """All the records, to be changed."""
        records = self.records()
        yield records
        self[np.arange(self.count)] = records


def row_reader(dtype: np.dtype) -> Any:
    """Make `row(page, place)`: a record of `dtype` whose fields are read and written in the page itself."""
    names = dtype.names or ()
    assert all(dtype[name].itemsize == _WORD_BYTES for name in names)
    layout = {name: (dtype[name], i * ROWS * _WORD_BYTES) for i, name in enumerate(names)}
    spread = from_dtype(np.dtype(layout, align=True))  # type: ignore[call-overload]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        page = context.make_array(signature.args[0])(context, builder, values[0])
        first_field = builder.gep(page.data, [values[1]], inbounds=True)
        return builder.bitcast(first_field, context.get_value_type(spread))

    return intrinsic(lambda _, page, place: (spread(page, types.intp), generate))


def scratch_maker(fields: int) -> Any:
    """Make `scratch()`: a float32 page [fields, ROWS] on the stack, until its caller returns."""
    kind = types.float32[:, ::1]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        page = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, ir.FloatType(), size=fields * ROWS)
        shape, strides = (
            [context.get_constant(types.intp, number) for number in pair]
            for pair in ((fields, ROWS), (ROWS * _WORD_BYTES, _WORD_BYTES))
        )
        context.populate_array(
            page, data=data, shape=shape, strides=strides, itemsize=_WORD_BYTES, meminfo=None
        )
        return page._getvalue()

    return intrinsic(lambda _: (kind(), generate))


@intrinsic
def assume_no_overlap(_: Any) -> Any:
    """Promise that no array which this kernel writes overlaps another argument, like C's `restrict`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for argument in builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")

    return types.void(), generate
