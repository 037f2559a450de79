"""Nested lists and dicts of tables, arrays and plain values as one NumPy .npz file, exactly and with no pickle.

The entry `contents` is JSON in UTF-8. In it, `{"$array": name}` stands for another entry, and `{"$table": columns}`
for a table, whose columns of text are numbers into a list of their distinct values.
"""

import io
import json
from typing import Any

import numpy as np
import pandas as pd

_TEXT = pd.Series([""]).dtype  # which differs between versions of pandas


def _column(name: str, values: pd.Series) -> dict[str, Any]:
    if isinstance(values.dtype, np.dtype) and not values.dtype.hasobject:
        return {"name": name, "values": values.to_numpy()}
    codes, levels = pd.factorize(values)
    return {"name": name, "values": codes.astype(np.int32), "levels": levels.tolist(), "type": values.dtype.name}


def _series(column: dict[str, Any]) -> pd.Series:
    if "levels" not in column:
        return pd.Series(column["values"])
    values = np.array([*column["levels"], np.nan], object)[column["values"]]
    return pd.Series(values, dtype=_TEXT if column["type"] == "str" else column["type"])


def archived(contents: object) -> bytes:
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> object:
        if isinstance(value, pd.DataFrame):
            return {"$table": [_column(name, values) for name, values in value.items()]}
        if isinstance(value, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = value
            return {"$array": name}
        return value.item() if isinstance(value, np.generic) else str(value)

    text, buffer = json.dumps(contents, default=encoded), io.BytesIO()
    np.savez(buffer, contents=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unarchived(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:

        def decoded(entry: dict[str, Any]) -> object:
            if entry.keys() == {"$array"}:
                return arrays[entry["$array"]]
            if entry.keys() == {"$table"}:
                return pd.DataFrame({column["name"]: _series(column) for column in entry["$table"]})
            return entry

        return json.loads(arrays["contents"].tobytes(), object_hook=decoded)
