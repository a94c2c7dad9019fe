"""Chunked processing of large arrays, to bound memory and to use several cores."""

import os
from collections.abc import Callable
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from kofn.numerics.arrays import Floats

_MAX_SERIAL_MULTIPLICATIONS = 1 << 18  # BLAS starts its own threads for a larger product
_MAX_THREADS = 4  # additional threads would mostly wait for the GIL


def multiply_matrices(left: Floats, right: Floats) -> Floats:
    """Return `left @ right` for a small `left` and a wide `right`, on the calling thread.

    The product is taken in blocks of columns that are too small for BLAS to start threads, which
    would contend with those of `run_chunks_in_parallel`.
    """
    block_size = _MAX_SERIAL_MULTIPLICATIONS // left.size
    column_count = right.shape[1]
    if column_count <= block_size:
        result: Floats = left @ right
        return result
    result = np.empty((len(left), column_count))
    for start in range(0, column_count, block_size):
        right_block: Floats = right[:, start : start + block_size]
        result_block: Floats = result[:, start : start + block_size]
        np.matmul(left, right_block, out=result_block)
    return result


def map_chunks(
    function: Callable[..., tuple[NDArray[Any], ...]], chunk_size: int, *columns: NDArray[Any]
) -> tuple[NDArray[Any], ...]:
    """Return `function(*columns)`, computed `chunk_size` rows at a time to bound its memory.

    `function` must treat the rows independently, and return a tuple of arrays with one entry for
    each row. A `chunk_size` below 1 counts as 1.
    """
    row_count, chunk_size = len(columns[0]), max(chunk_size, 1)
    if row_count <= chunk_size:
        return function(*columns)
    results = [
        function(*(column[start : start + chunk_size] for column in columns))
        for start in range(0, row_count, chunk_size)
    ]
    return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))


def run_chunks_in_parallel(
    process_chunk: Callable[[slice], object],
    row_count: int,
    chunk_size: int,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Call `process_chunk` on consecutive slices of `range(row_count)`, in a thread pool.

    A single chunk runs on the calling thread.

    Args:
        process_chunk: Stores its own results. Its return value is ignored.
        row_count: The number of rows to cover.
        chunk_size: The number of rows in a slice. A value below 1 counts as 1.
        progress: Called with the fraction of chunks completed, unless there is only one chunk.
    """
    chunk_size = max(chunk_size, 1)
    chunks = [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]
    if len(chunks) <= 1:
        for chunk in chunks:
            process_chunk(chunk)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for completed_count, _ in enumerate(pool.map(process_chunk, chunks), start=1):
            if progress:
                progress(completed_count / len(chunks))
