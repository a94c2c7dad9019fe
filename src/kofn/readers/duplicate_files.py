"""Detection of input files that have the same bytes."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

from kofn.readers.content import BLOCK_BYTES, get_byte_count, read_prefix


def find_identical_files(path_by_index: Mapping[int, Path]) -> list[list[int]]:
    """Return the indices of each set of regular files with the same bytes.

    A file is read in full only if another has the same size and first block. A pipe can be read
    only once, so it is not compared.
    """
    index_sets = [[index for index, path in path_by_index.items() if path.is_file()]]
    key_functions: tuple[Callable[[Path], Hashable], ...] = get_byte_count, _hash_prefix, _hash_file
    for compute_key in key_functions:
        indices_by_key = defaultdict(list)
        for set_index, indices in enumerate(index_sets):
            for index in indices:
                indices_by_key[set_index, compute_key(path_by_index[index])].append(index)
        index_sets = [indices for indices in indices_by_key.values() if len(indices) > 1]
    return index_sets


def _hash_prefix(path: Path) -> bytes:
    return hashlib.sha256(read_prefix(path, BLOCK_BYTES)).digest()


def _hash_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
