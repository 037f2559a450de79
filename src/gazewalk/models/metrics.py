"""The saliency field's metrics for each fixation, from the map that a model had for it."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, choices

INFORMATION_GAIN = "information_gain"
_MAP_BYTES = 32 << 20


def _nss(values: Singles, fixated: float) -> float:
    """(p − mean) / SD over the cells, and 0 for a flat map."""
    offsets = values - np.float32(1 / len(values))
    shift = float(offsets.mean())
    variance = float(offsets @ offsets) / len(values) - shift**2
    return (fixated - 1 / len(values) - shift) / variance**0.5 if variance > 1e-12 / len(values) ** 2 else 0.0


def _auc(values: Singles, fixated: float) -> float:
    """The share of cells below the fixated one, with ties counting half."""
    return (np.count_nonzero(values < fixated) + np.count_nonzero(values <= fixated)) / (2 * len(values))


_OF_A_MAP = {"nss": _nss, "auc": _auc}
METRICS = (INFORMATION_GAIN, *_OF_A_MAP)


def checked_metrics(names: str | Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in set(names) - set(METRICS):
        raise InputError(f"There is no metric '{name}'. {choices(str(name), METRICS)}")
    return names


def map_metrics(data: Scanpaths, cells: int, predict: Callable[[Scanpaths], Singles]) -> pd.DataFrame:
    """Only a few trials' maps are held at once. A fixation that is not scored gets NaN."""
    parts: list[Floats] = []
    for chunk in data.chunks(max(_MAP_BYTES // (4 * cells**2 * int(data.counts.max())), 1)):
        maps, (rows, columns) = predict(chunk), chunk.cells(cells)
        parts.append(found := np.full((len(chunk), len(_OF_A_MAP)), np.nan))
        for n in np.flatnonzero(chunk.position_scored).tolist():
            values, fixated = maps[n - 1].ravel(), float(maps[n - 1, rows[n], columns[n]])
            found[n] = [metric(values, fixated) for metric in _OF_A_MAP.values()]
    return pd.DataFrame(np.concatenate(parts), columns=list(_OF_A_MAP))
