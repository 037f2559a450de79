"""pysaliency's HDF5 files of fixations and scanpaths."""

import io
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.data import limits
from gazewalk.data.sheet import Sheet
from gazewalk.errors import InputError

HDF5_START = b"\x89HDF"
# Our names for its data sets, in each of its three layouts.
_NAMES = {
    "x": ("xs", "train_xs", "x"),
    "y": ("ys", "train_ys", "y"),
    "image": ("n", "train_ns"),
    "subject": ("subject", "train_subjects", "subjects"),
    "duration": ("durations", "duration"),
    "task": ("task",),
    "trial": ("scanpath_index",),
    "length": ("length", "train_lengths", "lengths", "scanpath_history_length"),
}
_CONVERT = "Save its fixations as a CSV table with a row for each, as pandas or MATLAB's writetable can."


def _arrays(source: io.BytesIO | Path, path: Path, wanted: set[str]) -> dict[str, Any]:
    """By their last name. One within a group, which is a trial's, comes before one at the top."""
    try:
        import h5py
    except ImportError:
        raise InputError(f"{path} is an HDF5 file, which needs the package h5py. Install that.") from None
    found: dict[str, Any] = {}
    try:
        with h5py.File(source, "r") as file:
            paths: list[str] = []
            file.visit(paths.append)
            for each in sorted(paths, key=lambda each: each.count("/")):
                if (name := each.rpartition("/")[2]) in wanted and isinstance(file[each], h5py.Dataset):
                    found[name] = file[each]
            limits.check_file_size(sum(each.nbytes for each in found.values()), path)
            return {name: np.atleast_1d(each[()]) for name, each in found.items()}
    except InputError:
        raise
    except Exception as error:  # damage surfaces as almost any error, depending on where it lies
        raise InputError(f"{path} is an HDF5 file that cannot be read ({error}). Copy it again.") from None


def _as_text(values: np.ndarray) -> np.ndarray:
    return np.array([each.decode(errors="replace") if isinstance(each, bytes) else each for each in values], object)


def _rows(arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Trials are rows that are padded to one length. Otherwise each entry is a fixation, after so many others."""
    arrays = dict(arrays)
    length, shape = arrays.pop("length", None), arrays["x"].shape
    if len(shape) == 1:
        own = {name: _as_text(each) for name, each in arrays.items() if each.shape == shape}
        return pd.DataFrame(own | ({} if length is None else {"index": length + 1})).infer_objects()
    if length is None or length.shape != shape[:1]:
        length = (~np.isnan(arrays["x"])).sum(axis=1)
    trial, index = np.nonzero(np.arange(shape[1]) < length[:, None])
    table = {name: each[trial, index] for name, each in arrays.items() if each.ndim == 2}
    table |= {name: _as_text(each)[trial] for name, each in arrays.items() if each.shape == shape[:1]}
    return pd.DataFrame(table | {"trial": trial + 1, "index": index + 1}).infer_objects()


def read_hdf5(content: bytes, path: Path) -> Sheet:
    """Images take the names of the pictures in a stimuli.hdf5 beside it, and else their numbers."""
    stored = _arrays(io.BytesIO(content), path, {name for each in _NAMES.values() for name in each})
    arrays = {ours: stored[name] for ours, names in _NAMES.items() for name in names[::-1] if name in stored}
    if not {"x", "y", "image"} <= arrays.keys():
        raise InputError(f"{path} is an HDF5 file, but not one of pysaliency's fixations or scanpaths. {_CONVERT}")
    try:
        table = _rows(arrays)
        if (stimuli := path.with_name("stimuli.hdf5")).is_file() and (
            named := _arrays(stimuli, stimuli, {"filenames"})
        ):
            files = [PurePosixPath(name) for name in _as_text(named["filenames"])]
            names = [each.name for each in files]
            table["image"] = np.array(names if len(set(names)) == len(names) else list(map(str, files)))[table["image"]]
    except ValueError, IndexError, TypeError, KeyError:
        raise InputError(
            f"{path}: its arrays do not fit each other, or the stimuli.hdf5 beside it. {_CONVERT}"
        ) from None
    return Sheet(str(path), table, "fixation")
