"""Deciding how to read each column of a CSV file, and telling the user what could not be decided."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dfs.errors import InputError, listing, warn
from dfs.formats.csv.doubts import Census, censuses_of
from dfs.formats.csv.forms import Conventions, Converter, Form, forms_of
from dfs.formats.csv.source import Parser, Tables, plain_numbers
from dfs.formats.csv.spelling import Sign, signs_of
from dfs.formats.text.lines import Span

_MOST_WARNINGS = 5
_IF_NOMINAL = "If the column is nominal, name it in strings= (--strings)."
_WAY_OUT = f"Correct the cell, or add it to missing_values= (--missing-value). {_IF_NOMINAL}"


@dataclass(frozen=True)
class Hints:
    """What is known of a file from elsewhere, as from the one that a stored selection was made on."""

    conventions: Conventions = field(default_factory=Conventions)
    """They hold unless the cells plainly say otherwise."""
    codes: Collection[str] = ()
    """Columns that are text, though this file may have only numbers in them."""
    numbers: Collection[str] = ()
    """Columns of numbers or dates, though this file may have too few rows to show that."""
    has_row_names: bool = False


class Uses(NamedTuple):
    """Masks of the columns."""

    scored: np.ndarray
    """Or needed by the fit in another way."""
    kept: np.ndarray
    """Only carried along."""
    labels: np.ndarray
    strings: np.ndarray
    documents: np.ndarray


class Typing:
    def __init__(
        self,
        spans: list[Span],
        names: list[str],
        first_rows: list[list[str]],
        uses: Uses,
        missing_values: Sequence[str],
        given: Conventions,
        hints: Hints,
        hold: bool,
    ) -> None:
        self._names = names
        self._uses = uses
        self._given = given
        self._hints = hints
        self._codes = np.array([name in hints.codes for name in names], bool)
        self._known_numbers = np.array([name in hints.numbers for name in names], bool)
        self._semicolons = all(span.head.separator == ";" for span in spans)
        self._typed = ~uses.strings & ~uses.documents & ~self._codes

        first_signs = _of_first_rows(first_rows, len(names), missing_values)
        numbers = plain_numbers(first_signs, self._typed & ~uses.kept & ~uses.labels, given.decimal)
        self.tables = Tables(spans, Parser(missing_values, numbers), hold)
        self.signs = self.tables.signs | first_signs
        if spoilt := set(np.flatnonzero(self._in_doubt() | (self._forms() > Form.COMMA)).tolist()) & numbers.keys():
            numbers = {column: data_type for column, data_type in numbers.items() if column not in spoilt}
            del self.tables  # The workers must not hold both.
            self.tables = Tables(spans, Parser(missing_values, numbers), hold)

        self._censuses = censuses_of(self.tables, np.flatnonzero(self._in_doubt()).tolist())
        self._marks = self._find_marks()
        self.forms = self._forms()

    def converters(self) -> list[Converter]:
        usual = tuple(self.tables.parser.missing_values)
        forms = np.where(self.forms > Form.LEVELS, Form.TEXT, self.forms)
        has_clock = np.isin(forms, [Form.DAY_FIRST, Form.MONTH_FIRST]) & (self.signs & int(Sign.CLOCK) > 0)
        return [
            Converter(Form(form), usual + tuple(self._marks.get(column, ())), clock)
            for column, (form, clock) in enumerate(zip(forms.tolist(), has_clock.tolist(), strict=True))
        ]

    @property
    def conventions(self) -> Conventions:
        shown = Conventions.shown_by(self.forms[self._uses.scored], self.signs[self._uses.scored])
        dayfirst = shown.dayfirst if self._given.dayfirst is None else self._given.dayfirst
        return Conventions(self._given.decimal or shown.decimal, dayfirst)

    @property
    def codes(self) -> list[str]:
        """The scored columns of text of which a part alone could pass for numbers."""
        has_numbers = (self.forms == Form.TEXT) & (self.signs & int(Sign.NUMERIC) > 0)
        return [self._names[column] for column in np.flatnonzero(self._uses.scored & has_numbers)]

    def report(self) -> None:
        """Refuse what is ambiguous or spoilt, and warn of what was decided."""
        nominal = []
        for column, census in self._censuses.items():
            form = self.forms[column]
            if form == Form.UNCLEAR_MARK:
                self._refuse(
                    column,
                    *census.first(Sign.POINT | Sign.COMMA),
                    "may have a decimal mark or a mark for thousands. Say which with decimal='.' or decimal=',' "
                    "(--decimal).",
                )
            elif form == Form.UNCLEAR_ORDER:
                self._refuse(
                    column,
                    *census.first(Sign.TWO_WAYS),
                    "may have its day or its month first, and no other date shows which. Say so with dayfirst=True or "
                    "dayfirst=False (--dayfirst or --monthfirst).",
                )
            elif form <= Form.COMMA and len(census.units) > 1:
                first, second, *_ = sorted(census.units.values())
                self._refuse(
                    column, *second, f"has another unit than {first.text!r}. Use one throughout. {_IF_NOMINAL}"
                )
            elif form == Form.TEXT and not self._are_classes(column, census):
                if census.is_spoilt:
                    self._refuse(column, *census.odd_cell, f"is not a number or a date as the others are. {_WAY_OUT}")
                if census.is_mostly_numeric:
                    nominal.append(column)
        self._warn_of_marks()
        self._warn_of_nominal(nominal)

    def _forms(self) -> np.ndarray:
        uses = self._uses
        signs = self.signs

        def has(sign: Sign) -> np.ndarray:
            return signs & int(sign) > 0

        forms = forms_of(signs, uses.scored & self._typed, self._given, self._hints.conventions, self._semicolons)
        carried = uses.kept | uses.labels
        rounded = has(Sign.LONG) & (forms != Form.INTEGER)
        respelled = (carried & (rounded | has(Sign.CODE))) | (uses.kept & has(Sign.LABEL | Sign.UNIT))
        respelled |= has(Sign.PADDED) & (forms == Form.INTEGER) & ~self._known_numbers
        forms[((forms <= Form.COMMA) & respelled) | self._codes] = Form.TEXT
        forms[uses.strings] = np.where(carried[uses.strings], Form.VERBATIM, Form.LEVELS)
        forms[uses.documents] = Form.VERBATIM
        return forms

    def _in_doubt(self) -> np.ndarray:
        forms = self._forms()
        # Digits alone are text only because they are codes.
        is_text = (forms == Form.TEXT) & (self.signs & int(Sign.NOT_PLAIN) > 0)
        is_text &= (self.signs & int(Sign.NUMERIC) > 0) | self._known_numbers
        has_units = (forms <= Form.COMMA) & (self.signs & int(Sign.UNIT) > 0)
        return self._uses.scored & self._typed & (is_text | has_units | (forms > Form.LEVELS))

    def _find_marks(self) -> dict[int, list[str]]:
        """Words that stand for missing values. The signs of their columns are then those of the other cells."""
        marks = {
            column: words
            for column, census in self._censuses.items()
            if not self._are_classes(column, census) and (words := census.marks(self._known_numbers[column]))
        }
        with_words = self.signs.copy()
        self.signs[list(marks)] = [self._censuses[column].signs_without_words for column in marks]
        are_text = self._forms() == Form.TEXT
        self.signs[are_text] = with_words[are_text]
        return {column: words for column, words in marks.items() if not are_text[column]}

    def _are_classes(self, column: int, census: Census) -> bool:
        """Such as 1, 2 and none."""
        return self._uses.labels[column] and census.has_few_values and not census.signs_without_words & Sign.NOT_INTEGER

    def _refuse(self, column: int, row: int, cell: str, why: str) -> None:
        raise InputError(f"{self.tables.where(row)}: {cell!r} in column {self._names[column]!r} {why}")

    def _warn_of_marks(self) -> None:
        if self._marks:
            words = sorted({word for words in self._marks.values() for word in words})
            warn(
                f"Among the numbers or dates of {listing(self._names[column] for column in self._marks)}, "
                f"{listing(words, 10)} {'is' if len(words) == 1 else 'are'} taken for missing. If that is right, "
                f"missing_values= (--missing-value) says so. {_IF_NOMINAL}"
            )

    def _warn_of_nominal(self, columns: list[int]) -> None:
        for column in columns[:_MOST_WARNINGS]:
            row, cell = self._censuses[column].odd_cell
            warn(
                f"Column {self._names[column]!r} has numbers but is read as nominal, because of {cell!r} in "
                f"{self.tables.where(row)}. {_WAY_OUT}"
            )
        if others := columns[_MOST_WARNINGS:]:
            warn(f"For the same reason, {listing(self._names[column] for column in others)} are nominal too.")


def _of_first_rows(rows: list[list[str]], n_columns: int, missing_values: Sequence[str]) -> np.ndarray:
    cells = [cell for row in rows if len(row) >= n_columns for cell in row[:n_columns]]
    return np.bitwise_or.reduce(signs_of(pa.array(cells, pa.string()), missing_values).reshape(-1, n_columns), axis=0)
