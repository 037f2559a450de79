"""Scanpaths that are stored as a list of positions a trial, in JSON or in MATLAB structures."""

import io
import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.data import columns, limits
from gazewalk.data.sheet import Sheet
from gazewalk.data.values import label
from gazewalk.errors import InputError

_COMPRESSED, _PIECE = 15, 1 << 24  # MATLAB's type of a packed element, and the bytes that are unpacked at once
_SCALARS = (str, int, float, np.number, np.bool_)
_LISTS = (list, np.ndarray)
_DEEPEST = 8
_ROLE_OF = columns.FIXATIONS.role_of | {"xs": "x", "ys": "y", "t": "t"}
_OBSERVERS = ("subjects", "observers", "participants")


def _role(name: str, declared: Mapping[str, str]) -> str | None:
    role = {columns.simplified(each): role for role, each in declared.items()}.get(name := columns.simplified(name))
    return role or _ROLE_OF.get(name)


def _trials(
    node: Any, above: dict[str, Any], name: str, declared: Mapping[str, str], depth: int
) -> Iterator[dict[str, Any]]:
    """Each record that has positions, with the single values of the records around it."""
    if depth > _DEEPEST or not isinstance(node, (dict, *_LISTS)):
        return
    if (
        isinstance(node, dict)
        and columns.simplified(name) in _OBSERVERS
        and any(_role(key, declared) == "x" for key in node)
    ):
        node = [node]  # MATLAB makes no list of one
    if not isinstance(node, dict):
        for number, each in enumerate(node if isinstance(node, list) else node.ravel(), 1):
            if not isinstance(each, (dict, *_LISTS)):
                return
            numbered = {name: number} if columns.simplified(name) in _OBSERVERS else {}
            yield from _trials(each, above | numbered, "", declared, depth + 1)
        return
    own = above | {key: value for key, value in node.items() if isinstance(value, _SCALARS)}
    roles = {key: _role(key, declared) for key in node}
    if {"x", "y"} <= set(roles.values()):
        yield own | {key: node[key] for key, role in roles.items() if role in (*columns.FIXATIONS.numbers, "t")}
        return
    is_keyed = all(isinstance(each, (dict, *_LISTS)) for each in node.values())
    for key, each in node.items():
        keyed = {f"key {1 + sum(k.startswith('key ') for k in above)}": key} if is_keyed and depth >= 0 else {}
        yield from _trials(each, own | keyed, key, declared, depth + 1)


def _further_roles(table: pd.DataFrame, declared: Mapping[str, str], source: str) -> dict[str, str]:
    """For the roles that no usual name fills: what these data sets call them."""
    found, names = columns.candidates(list(table), declared, source), {columns.simplified(each): each for each in table}
    wanted = {"x": ["xs"], "y": ["ys"], "duration": ["t"], "image": ["name", "key1"], "subject": list(_OBSERVERS)}
    roles = {
        role: names[name] for role, each in wanted.items() for name in each[::-1] if name in names and not found[role]
    }
    if "duration" in roles and "index" in table:
        steps = pd.to_numeric(table[roles["duration"]], errors="coerce").diff()[table["index"] > 1].dropna()
        if len(steps) >= 20 and (steps > 0).all():
            raise InputError(
                f"{source}: {roles['duration']} only ever rises, so it holds times. Add each fixation's duration."
            )
    return roles


def as_sheet(records: list[dict[str, Any]], source: str, declared: Mapping[str, str]) -> Sheet:
    """A row a fixation, under the number of its record. Where a trial's lists differ in length, the rest is missing."""
    if not records:
        raise InputError(
            f"{source} has no record with positions x and y. If they have other names, give them in columns."
        )
    names = list(dict.fromkeys(name for record in records for name in record))
    listed = [name for name in names if any(isinstance(record.get(name), _LISTS) for record in records)]
    cells = {name: [_cells(record.get(name, [])) for record in records] for name in listed}
    counts = np.array([[len(each) for each in own] for own in cells.values()] + [[1] * len(records)]).max(axis=0)
    row = np.repeat(np.arange(len(records)), counts)
    single = [name for name in names if name not in listed]
    table = pd.DataFrame(
        [[record.get(name) for name in single] for record in records], columns=single, dtype=object
    ).take(row)
    for name, own in cells.items():
        flat = [
            value for each, count in zip(own, counts, strict=True) for value in (*each, *[None] * (count - len(each)))
        ]
        table[name] = pd.Series(flat, table.index, object).infer_objects()
    if listed and not any(_role(name, declared) == "index" for name in names):
        table["index"] = np.arange(len(row)) - (counts.cumsum() - counts)[row] + 1
    table = table.rename(columns=label).set_axis(row + 1)
    return Sheet(source, table, "record", roles=_further_roles(table, declared, source))


def _cells(values: Any) -> list[Any]:
    values = (
        values.ravel().tolist() if isinstance(values, np.ndarray) else values if isinstance(values, list) else [values]
    )
    return [each if each is None or isinstance(each, _SCALARS) else repr(each) for each in values]


def parsed_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). If it is cut short, copy it again.") from None


def read_json(text: str, path: Path, declared: Mapping[str, str]) -> Sheet:
    return as_sheet(list(_trials(parsed_json(text, path), {}, "", declared, 0)), str(path), declared)


def _check_unpacked_size(content: bytes, path: Path) -> None:
    order, position, size = "<" if content[126:128] == b"IM" else ">", 128, 0
    while position + 8 <= len(content):
        kind, length = struct.unpack_from(f"{order}II", content, position)
        packed, unpacker = content[position + 8 : position + 8 + length], zlib.decompressobj()
        while kind == _COMPRESSED and packed and not unpacker.eof:
            size += len(unpacker.decompress(packed, _PIECE))
            limits.check_file_size(size, path)
            packed = unpacker.unconsumed_tail
        position += 8 + length


def read_matlab(content: bytes, path: Path, declared: Mapping[str, str]) -> Sheet:
    from scipy.io import loadmat

    if content.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with save(name, '-v7').")
    try:
        _check_unpacked_size(content, path)
        variables = loadmat(io.BytesIO(content), simplify_cells=True)
    except InputError:
        raise
    except Exception as error:  # damage surfaces as almost any error, depending on where it lies
        raise InputError(f"{path} cannot be read as a MATLAB file ({error}). Save it again, with '-v7'.") from None
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    return as_sheet(list(_trials(variables, {}, "", declared, -1)), str(path), declared)
