import numpy as np

from kofn.numerics.chunks import map_chunks


def test_map_chunks_concatenates_results_in_order():
    (doubled,) = map_chunks(lambda x: (x * 2,), 2, np.array([5, 6, 2, 3, 4]))
    assert doubled.tolist() == [10, 12, 4, 6, 8]
