"""A table's cells as numbers and as identifiers."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data.delimited import MISSING, unescaped
from gazewalk.errors import InputError

_GROUPED_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"


def natural_order(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts image 2 before image 10."""
    return [int(part) if k % 2 else part.casefold() for k, part in enumerate(re.split(r"([0-9]{1,18})", text))], text


def label(value: object) -> str:
    """An identifier as text. A frame's 7.0 is the 7 that a missing value turned into a float."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


def as_labels(column: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    """Text categories. A missing value is the empty string, as are the words in `missing`."""
    codes, distinct = pd.factorize(column)
    labels = ["" if text in missing else unescaped(text) for text in map(label, distinct.tolist())]
    if all(re.fullmatch(r"(-?\d+\.0)?", text) for text in labels):  # such a frame, saved
        labels = [text.removesuffix(".0") for text in labels]
    return pd.Series(pd.Categorical(np.array([*labels, ""], object))[codes], index=column.index)


def with_one_spelling_a_number(labels: pd.Series, *, is_identifier: bool) -> pd.Series:
    """1 and 1.0 are one level, as are 0.5 and 0.50. Among identifiers, 3.1 and 3.10 may be two."""
    known, pattern = labels.cat.categories.tolist(), r"-?\d+\.0" if is_identifier else r"-?\d+\.\d*0"
    shortest = {
        each: each.rstrip("0").rstrip(".") for each in known if each[-1:] == "0" and re.fullmatch(pattern, each)
    }
    longest = {shortest[each]: each for each in sorted(shortest, key=len)}
    new = [longest.get(shortest.get(each, each), each) for each in known]
    return labels if new == known else pd.Series(pd.Categorical(new)[labels.cat.codes], labels.index)


def in_natural_order(labels: pd.Series) -> pd.Series:
    return labels.cat.reorder_categories(sorted(labels.cat.categories, key=natural_order))


def _cleaned(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each cell's position among the column's distinct texts, and those texts under the label of their first row."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    first_rows = column.index[np.unique(codes, return_index=True)[1]]
    text = pd.Series([str(value).strip().replace("−", "-") for value in distinct], first_rows, object)
    return codes, text.mask(text.isin(MISSING), "")


def _refuse_unclear_commas(texts: dict[str, pd.Series], numbers: pd.DataFrame, place: str) -> None:
    commas = {name: found for name, text in texts.items() if len(found := text[text.str.contains(",", regex=False)])}
    if not commas:
        return
    all_grouped = all(found.str.fullmatch(_GROUPED_THOUSANDS).all() for found in commas.values())
    has_points = any(text.str.contains(".", regex=False).any() for text in texts.values())
    if all_grouped or has_points or (numbers.astype(np.float64) % 1 > 0).any(axis=None):
        name, found = next(iter(commas.items()))
        raise InputError(
            f"{place} {found.index[0]}: in {name} '{found.iloc[0]}', the comma could mark decimals or "
            "thousands. Save the table with one kind of decimal mark and no thousands separators."
        )


def as_numbers(table: pd.DataFrame, place: str) -> pd.DataFrame:
    """Floats, with NaN for missing values. `place` starts a message, and the row's label follows it."""
    cleaned = {name: _cleaned(table[name]) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    _refuse_unclear_commas(
        {name: text for name, (_, text) in cleaned.items()}, table.drop(columns=list(cleaned)), place
    )
    numbers = table.copy(deep=False)
    for name, (codes, text) in cleaned.items():
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
        if len(unreadable := text[np.isnan(values) & (text != "")]):
            raise InputError(
                f"{place} {unreadable.index[0]}: {name} is '{unreadable.iloc[0][:40]}', which is not a number. "
                "Correct it, or leave it empty if it is missing."
            )
        numbers[name] = values[codes]
    numbers = numbers.astype(np.float64)
    for name in numbers:
        if len(infinite := numbers.index[np.isinf(numbers[name])]):
            raise InputError(
                f"{place} {infinite[0]}: {name} is infinite. Correct it, or leave it empty if it is missing."
            )
    return numbers


def starts_of_runs(*columns: pd.Series | np.ndarray) -> Bools:
    """Whether each row differs from the one above it in any of the columns."""
    starts = np.arange(len(columns[0])) == 0
    for column in columns:
        values = column if isinstance(column, np.ndarray) else pd.factorize(column)[0]
        starts[1:] |= values[1:] != values[:-1]
    return starts
