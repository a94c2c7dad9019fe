"""An interval index that finds the pieces of a row that may contain a position."""

import numpy as np

from kofn.numerics.arrays import Bools, Floats, Ints, SortKeys
from kofn.numerics.ragged import (
    compute_exclusive_sums,
    expand_ranges,
    find_owner_starts,
    find_run_starts,
    make_sort_keys,
    sum_by_owner,
)

PAIR_CHUNK_SIZE = 16384
"""The number of (position, piece) pairs whose arrays fit in the CPU cache."""

_MAX_PIECES_TO_SCAN = 6  # up to this many pieces per row, evaluating all is faster than a search


class PieceIndex:
    """Maps a row and a position to a short list of candidate pieces.

    A histogram or a fitted function has thousands of pieces, of which only a few contain any one
    position. So each row is cut into segments, from one lower bound to the next, and each segment
    lists the pieces that intersect it. If all rows have few pieces, each row is one segment.
    """

    chunk_size: int
    """The number of positions to look up at once."""

    def __init__(self, row: Ints, row_starts: Ints, lower: Floats, upper: Floats) -> None:
        """Index pieces that are sorted by row and then by lower bound.

        Args:
            row: The row of each piece.
            row_starts: `find_owner_starts` of `row`.
            lower: The position at which each piece starts.
            upper: The position at which each piece ends.
        """
        self._row, self._row_starts = row, row_starts
        # The candidates of each segment, as a ragged array.
        self._candidates: Ints = np.arange(len(row))
        self._candidate_starts = row_starts
        piece_counts: Ints = row_starts[1:] - row_starts[:-1]
        max_length = int(piece_counts.max())
        self._is_segmented = max_length > _MAX_PIECES_TO_SCAN
        if self._is_segmented:
            # The running maximum restores the order if rounding has disturbed it.
            lower_keys: SortKeys = np.maximum.accumulate(make_sort_keys(row, lower))
            self._build_segments(lower_keys, make_sort_keys(row, upper))
            candidate_counts: Ints = np.diff(self._candidate_starts)
            max_length = int(candidate_counts.max())
        self._slots: Ints = np.arange(max_length)[:, None]
        self.chunk_size = max(PAIR_CHUNK_SIZE // max_length, 1)

    def find_pieces(self, rows: Ints, x: Floats) -> tuple[Ints, Bools]:
        """Return candidates that include every piece of `rows` that contains the position `x`.

        Returns:
            The indices of the pieces, as (slot, position), and a mask that is false for padding.
            A short list is padded with its last piece.
        """
        segment = rows
        if self._is_segmented:
            segment = self._segment_keys.searchsorted(make_sort_keys(rows, x), side="right") - 1
            segment = np.maximum(segment, self._first_segment[rows])
        indices: Ints = self._candidate_starts[segment] + self._slots
        last: Ints = self._candidate_starts[segment + 1] - 1
        padded_indices: Ints = np.minimum(indices, last)
        return self._candidates[padded_indices], indices <= last

    def sum_excluded_weights(self, weight: Floats) -> Floats:
        """Sum the `weight` of the pieces that lie wholly below, and wholly above, each segment.

        Returns:
            Shape (below or above, piece), to be indexed by the last of a segment's candidates. It
            is all zeros if each row is one segment, since every piece is then a candidate.
        """
        if not self._is_segmented:
            return np.zeros((2, len(weight)))
        has_successor: Bools = self._successor < self._row_starts[self._row + 1]
        # For each piece, the weight of those whose successor it is.
        ended = sum_by_owner(self._successor[has_successor], weight[has_successor], len(weight))
        below: Floats = compute_exclusive_sums(ended, self._row, self._row_starts)[0] + ended
        above = compute_exclusive_sums(weight, self._row, self._row_starts)[1]
        return np.array([below, above])

    def _build_segments(self, lower_keys: SortKeys, upper_keys: SortKeys) -> None:
        """Start a segment at each distinct (row, lower bound), and list its candidates."""
        first_pieces = find_run_starts(lower_keys)
        self._segment_keys: SortKeys = lower_keys[first_pieces]
        # Each piece intersects the segments in [start, stop).
        start: Ints = self._segment_keys.searchsorted(lower_keys)
        stop: Ints = self._segment_keys.searchsorted(upper_keys)
        stop = np.maximum(stop, start + 1)
        piece, segment = expand_ranges(start, stop - start)
        order: Ints = segment.argsort(kind="stable")
        self._candidates = piece[order]
        self._candidate_starts = find_owner_starts(segment[order], len(first_pieces))
        self._first_segment: Ints = start[self._row_starts[:-1]]
        # The first piece that starts after each piece has ended. It may be in the next row.
        self._successor: Ints = np.append(first_pieces, len(lower_keys))[stop]
