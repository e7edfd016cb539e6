"""Loops over lines of text. Each takes UTF-8 bytes whose last line ends in a line feed.

Each gives the line of each record, from 0, and the line after the last; and the line of the first fault of each kind,
or -1.
"""

import numpy as np

from dfs.kernels.compile import kernel

_TAB, _LINE_FEED, _RETURN, _SPACE, _DOUBLE, _PERCENT, _SINGLE, _COMMA, _BACKSLASH, _OPEN, _CLOSE = b"\t\n\r \"%',\\{}"
_ESCAPES = np.frombuffer(bytes.maketrans(b"tnr", b"\t\n\r"), np.uint8)

_BLANKS_AND_ENDS = (_SPACE, _TAB, _LINE_FEED, _RETURN)

UNCLOSED = 0
STRAY = 1

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel
def tidy_csv(data: np.ndarray, separator: int, quote: int, width: int) -> Split:
    """Find the records, and copy them as strict CSV: without blank ones, blanks round cells, or cells past any `width`.

    A space as the separator stands for any run of blanks. A quote is special only at the start of a cell, and text
    after the closing one is a fault. After the lines come the cells of each record, and those up to its last that
    is filled.
    """
    n_lines = 0
    for byte in data:
        n_lines += (byte == _LINE_FEED) | (byte == _RETURN)
    text = np.empty(len(data), np.uint8)
    lines = np.zeros(n_lines + 1, np.int64)
    counts = np.zeros(n_lines + 1, np.int64)
    extents = np.zeros(n_lines + 1, np.int64)
    faults = np.full(2, -1)
    tab = _SPACE if separator == _TAB else _TAB  # A tab is a blank too, unless it separates.
    also = _TAB if separator == _SPACE else separator
    i = size = start = end = n_records = line = 0
    while i < len(data):
        while data[i] == _SPACE or data[i] == tab:
            i += 1
        first = size
        is_quoted = data[i] == quote
        if is_quoted:
            opened = line
            closing = i + 1
            while closing < len(data) and (data[closing] != quote or data[closing + 1] == quote):
                line += data[closing] == _LINE_FEED or (data[closing] == _RETURN and data[closing + 1] != _LINE_FEED)
                closing += 1 + (data[closing] == quote)
            if closing == len(data):
                faults[UNCLOSED] = opened
                break
            while i <= closing:
                text[size] = data[i]
                size += 1
                i += 1
        kept = size
        while data[i] != separator and data[i] != also and data[i] != _LINE_FEED and data[i] != _RETURN:
            text[size] = data[i]
            size += 1
            i += 1
        while size > kept and (text[size - 1] == _SPACE or text[size - 1] == tab):
            size -= 1
        if is_quoted and size > kept and faults[STRAY] < 0:
            faults[STRAY] = line
        counts[n_records] += 1
        # A lone empty cell is quoted, to tell it from a blank line.
        if size - first > 2 * (is_quoted and width != 1):
            extents[n_records] = counts[n_records]
        if counts[n_records] <= width or not width:
            end = size
        while separator == _SPACE and (data[i] == _SPACE or data[i] == _TAB) and data[i + 1] in _BLANKS_AND_ENDS:
            i += 1
        if data[i] == _LINE_FEED or data[i] == _RETURN:
            i += data[i] == _RETURN and data[i + 1] == _LINE_FEED
            if extents[n_records]:
                text[end] = _LINE_FEED
                start = end + 1
            size = start
            line += 1
            n_records += 1
            lines[n_records] = line
        else:
            text[size] = separator
            size += 1
        i += 1
    return text[:start], lines[: n_records + 1], counts[:n_records], extents[:n_records], faults


@kernel
def split_arff(data: np.ndarray) -> tuple[Split, np.ndarray]:
    """The text of all cells end to end, their offsets in it, and those of the records among them; and which were bare.

    Cells end at blanks and commas, and a brace is a cell.
    """
    n_lines = n_cells = 0
    for byte in data:
        n_lines += byte == _LINE_FEED
        n_cells += (byte <= _SINGLE) + (byte == _COMMA) + 2 * (byte == _OPEN) + 2 * (byte == _CLOSE)
    text = np.empty(len(data), np.uint8)
    cells = np.zeros(n_cells + 1, np.int64)
    bare = np.ones(n_cells, np.bool_)
    records = np.zeros(n_lines + 1, np.int64)
    lines = np.zeros(n_lines + 1, np.int64)
    faults = np.full(2, -1)
    i = size = n_cells = n_records = line = 0
    while i < len(data):
        byte = data[i]
        i += 1
        if byte == _PERCENT:
            while data[i] != _LINE_FEED:
                i += 1
        elif byte == _LINE_FEED:
            if n_cells > records[n_records]:
                lines[n_records] = line
                records[n_records + 1] = n_cells
                n_records += 1
            line += 1
        elif byte > _SPACE and byte != _COMMA:
            if byte in (_SINGLE, _DOUBLE):
                while data[i] != byte and data[i] != _LINE_FEED:
                    escaped = data[i] == _BACKSLASH and data[i + 1] != _LINE_FEED
                    text[size] = _ESCAPES[data[i + 1]] if escaped else data[i]
                    size = size + 1
                    i = i + 1 + escaped
                if data[i] == _LINE_FEED and faults[UNCLOSED] < 0:
                    faults[UNCLOSED] = line
                i += data[i] == byte
                bare[n_cells] = False
            else:
                text[size] = byte
                size += 1
                while (
                    byte not in (_OPEN, _CLOSE)
                    and data[i] > _SPACE
                    and data[i] not in (_COMMA, _PERCENT, _OPEN, _CLOSE)
                ):
                    text[size] = data[i]
                    size = size + 1
                    i = i + 1
            n_cells += 1
            cells[n_cells] = size
    lines[n_records] = line
    return (text, cells[: n_cells + 1], records[: n_records + 1], lines[: n_records + 1], faults), bare[:n_cells]
