"""A table's cells as numbers and as identifiers."""

import re

import numpy as np
import pandas as pd

from gazewalk.data.delimited import MISSING, unescaped
from gazewalk.errors import InputError

_GROUPED_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"


def natural_order(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts image 2 before image 10."""
    return [int(part) if k % 2 else part.casefold() for k, part in enumerate(re.split(r"([0-9]{1,18})", text))], text


def label(value: object) -> str:
    """An identifier as text. A frame's 7.0 is the 7 that a missing value turned into a float."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def as_labels(column: pd.Series) -> pd.Series:
    """Text categories in natural order. A missing value is the empty string."""
    codes, distinct = pd.factorize(column)
    labels = unescaped(pd.Series([*map(label, distinct), ""], dtype=object))
    ordered = pd.Categorical(labels, sorted(set(labels), key=natural_order), ordered=True)
    return pd.Series(ordered[codes], index=column.index)


def as_numbers(table: pd.DataFrame, place: str) -> pd.DataFrame:
    """Floats, with NaN for missing values. `place` starts a message, and the row's label follows it."""
    texts = {
        name: table[name]
        .astype(object)
        .map(str)
        .str.strip()
        .str.replace("−", "-")
        .mask(lambda text: text.isin(MISSING))
        for name in table
        if not pd.api.types.is_numeric_dtype(table[name])
    }
    commas = {name: text[text.str.contains(",", regex=False, na=False)] for name, text in texts.items()}
    if with_comma := [name for name in commas if len(commas[name])]:
        all_grouped = all(commas[name].str.fullmatch(_GROUPED_THOUSANDS).all() for name in with_comma)
        has_points = any(text.str.contains(".", regex=False, na=False).any() for text in texts.values())
        has_fractions = (table.drop(columns=list(texts)) % 1 > 0).any(axis=None)
        if all_grouped or has_points or has_fractions:
            first = commas[with_comma[0]]
            raise InputError(
                f"{place} {first.index[0]}: in {with_comma[0]} '{first.iloc[0]}', the comma could mark decimals or "
                "thousands. Save the table with one kind of decimal mark and no thousands separators."
            )
    numbers = table.copy(deep=False)
    for name, text in texts.items():
        numbers[name] = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
        unreadable = text[numbers[name].isna() & text.notna() & table[name].notna()]
        if len(unreadable):
            raise InputError(
                f"{place} {unreadable.index[0]}: {name} is '{unreadable.iloc[0][:40]}', which is not a number. "
                "Correct it, or leave it empty if it is missing."
            )
    numbers = numbers.astype(np.float64)
    for name in numbers:
        if len(infinite := numbers.index[np.isinf(numbers[name])]):
            raise InputError(
                f"{place} {infinite[0]}: {name} is infinite. Correct it, or leave it empty if it is missing."
            )
    return numbers
