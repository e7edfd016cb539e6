"""Codes back to values, from each layout. `values` has, ragged by column, the value of each code."""

import numpy as np

from dfs.kernels.compile import kernel
from dfs.kernels.machine import at, put_where

_TILE_WORDS = 128


@kernel
def decode_bytes(
    codes: np.ndarray, values: np.ndarray, starts: np.ndarray, columns: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    cells = np.empty((len(columns), len(rows)))
    for i, column in enumerate(columns):
        own_codes = codes[column]
        own_values = values[starts[column] :]
        for j in range(len(rows)):
            cells[i, j] = at(own_values, at(own_codes, rows[j]))
    return cells


@kernel
def unpack_planes(
    words: np.ndarray, codes: np.ndarray, offsets: np.ndarray, columns: np.ndarray, n_rows: int, out: np.ndarray
) -> None:
    """The codes of some columns end to end, from the arrays of `Planes`. `out` has 64 bytes to spare."""
    for i, column in enumerate(columns):
        last = offsets[column + 1] - 1
        for start in range(0, words.shape[1], _TILE_WORDS):
            stop = min(start + _TILE_WORDS, words.shape[1])
            for word in range(start, stop):
                put_where(out, i * n_rows + 64 * word, ~np.uint64(0), np.uint8(codes[last]))
            for level in range(offsets[column], last):
                plane = words[level - column]
                code = np.uint8(codes[level])
                for word in range(start, stop):
                    put_where(out, i * n_rows + 64 * word, at(plane, word), code)


@kernel
def decode_planes(
    words: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """The first three are the arrays of `Planes`, and `out` is (columns, rows)."""
    homes = rows >> 6
    shifts = (rows & 63).astype(np.uint64)
    steps = np.empty(len(rows), np.uint64)
    own_values = np.empty(256)
    for i, column in enumerate(columns):
        last = offsets[column + 1] - 1
        steps[:] = 0
        for step in range(last - offsets[column] + 1):
            own_values[step] = values[starts[column] + codes[last - step]]
            first = (last - step - column) * words.shape[1]
            for j in range(len(rows) if step else 0):
                steps[j] += (at(words, first + homes[j]) >> shifts[j] & np.uint64(1)) * np.uint64(step)
        for j in range(len(rows)):
            out[i, j] = at(own_values, steps[j])


@kernel
def decode_sparse(
    codes: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stored values, their rows and their offsets. `places` has each row's new number, or -1 to leave it out."""
    room = 1
    for column in columns:
        room += offsets[column + 1] - offsets[column]
    kept = np.empty(room, codes.dtype)
    kept_rows = np.empty(room, np.int64)
    n_kept = 0
    found = np.empty(room)
    found_offsets = np.zeros(len(columns) + 1, np.int64)
    for i, column in enumerate(columns):
        for cell in range(offsets[column], offsets[column + 1]):
            kept[n_kept] = codes[cell]
            kept_rows[n_kept] = places[rows[cell]]
            n_kept += kept_rows[n_kept] >= 0
        for cell in range(found_offsets[i], n_kept):
            found[cell] = values[starts[column] + kept[cell]]
        found_offsets[i + 1] = n_kept
    return found[:n_kept].copy(), kept_rows[:n_kept].copy(), found_offsets
