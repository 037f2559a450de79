"""How a trial's fixations cluster, beyond what the density explains (Engbert et al. 2015; Trukenbrod et al. 2019)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy import fft, ndimage, spatial

from gazewalk.analysis.grouping import By, Groups, require_positive
from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.estimated import EstimatedDensities
from gazewalk.errors import InputError, choices
from gazewalk.models.model import Maps, as_densities

Estimator = Literal["ratio", "reweighted"]
_MAPS_AT_ONCE, _MOST_PAIRED = 32, 1000
_RADII_A_BIN, _ANGLES = 8, 90


def _pairs(trial: Ints, most_apart: int | None = None) -> Iterator[tuple[Ints, Ints]]:
    """The positions of all pairs within a trial, one separation at a time so that memory stays that of the data."""
    after = np.searchsorted(trial, trial, side="right") - np.arange(len(trial)) - 1
    first = np.arange(len(trial))
    for apart in range(1, min(after.max(initial=0), most_apart or len(trial)) + 1):
        first = first[after[first] >= apart]
        yield first, first + apart


def lag_distance(data: Scanpaths, by: By = (), *, most_lag: int = 15) -> pd.DataFrame:
    """The `mean` distance between fixations n and n + `lag` of a trial. A lost fixation counts in the lag."""
    require_positive(most_lag=most_lag)
    groups, index = Groups(data, by), data.fixations["index"].to_numpy()
    first, second = np.hstack([np.zeros((2, 0), np.int64), *_pairs(data.trial_of, most_lag)])
    near = index[second] - index[first] <= most_lag
    first, second = first[near], second[near]
    distance = np.hypot(*(data.column(axis)[second] - data.column(axis)[first] for axis in "xy"))
    what = "trials with two fixations"
    return groups.means(data.trial_of[first], distance, what, lag=index[second] - index[first])


def _ring_sums(power: Floats, padded: int, cell: Floats, edges: Floats, size: Floats | None) -> Floats:
    """How often two independent draws from a map lie in each ring, given the map's power spectrum.

    Their difference has the map's autocorrelation as its density. For a map that is constant within cells, that is
    exactly the bilinear interpolation of the grid's. It counts only pairs on the image, which corrects for the edges.
    With the image's `size`, each pair counts as the square of its translation correction.
    """
    autocorrelation = fft.fftshift(fft.irfft2(power, (padded, padded)))
    step = edges[1] / _RADII_A_BIN
    radius = (np.arange((len(edges) - 1) * _RADII_A_BIN) + 0.5) * step
    angle = (np.arange(_ANGLES) + 0.5) * np.pi / _ANGLES  # half a turn, since the other half is the same
    where = [np.outer(radius, np.sin(angle)) / cell[1], np.outer(radius, np.cos(angle)) / cell[0]]
    density = ndimage.map_coordinates(autocorrelation, np.add(where, padded // 2), order=1)
    if size is not None:
        density /= ((size[1] - abs(where[0]) * cell[1]) * (size[0] - abs(where[1]) * cell[0])) ** 2
    around = density.mean(axis=1)
    return (np.maximum(around, 0) * 2 * np.pi * radius * step / cell.prod()).reshape(-1, _RADII_A_BIN).sum(axis=1)


def _expected_pairs(
    data: Scanpaths, maps: Densities, pairs: Floats, unit: Ints, edges: Floats, *, squared_weights: bool = False
) -> Floats:
    """As [unit, ring], if each trial's `pairs` were independent draws from its map.

    With `squared_weights`, each counts as the square of its weight in the reweighted estimator.
    """
    expected = np.zeros((unit.max() + 1, len(edges) - 1))
    alike = pd.DataFrame({"unit": unit, "width": data.size[:, 0], "height": data.size[:, 1]})
    for (own, *size), trials in alike.groupby(list(alike)).indices.items():
        cell = np.array(size) / maps.cells
        # Enough zeros that no distance of interest wraps around.
        reach = min(int(edges[-1] / cell.min()) + 2, maps.cells + 1)
        padded = fft.next_fast_len(max(maps.cells + reach, 2 * reach + 1), real=True)
        power = np.zeros((padded, padded // 2 + 1))
        for some in np.array_split(trials, -(-len(trials) // _MAPS_AT_ONCE)):
            stack, index = maps.stack(data.take(some))
            for values, weight in zip(stack, np.bincount(index, pairs[some]), strict=True):
                counted = cell.prod() ** 2 / values.astype(float) if squared_weights else values
                power += weight * abs(fft.rfft2(counted, (padded, padded))) ** 2
        expected[own] += _ring_sums(power, padded, cell, edges, np.array(size) if squared_weights else None)
    return expected


def _between_observers(data: Scanpaths, maps: Densities, used: Bools, edges: Floats) -> Iterator[tuple[Ints, Floats]]:
    """For kernel estimates: the trials on each map, and how often different observers' fixations lie in each ring.

    Those are independent draws from the true density. A kernel estimate is smoother, and expects too few close pairs.
    """
    observer, points = pd.factorize(data.trials["subject"])[0][data.trial_of], data.fixations[["x", "y"]].to_numpy()
    by = [name for name in maps.columns if name != "subject"]
    for trials in data.groups(by).values() if isinstance(maps, EstimatedDensities) else ():
        members = np.concatenate([np.arange(data.bounds[each], data.bounds[each + 1]) for each in trials])
        members = members[used[members]][:: used[members].sum() // _MOST_PAIRED + 1]
        distances = spatial.distance.pdist(points[members])[spatial.distance.pdist(observer[members, None]) > 0]
        if len(distances):
            yield trials, np.histogram(distances, len(edges) - 1, (0, edges[-1]))[0] / len(distances)


def pair_correlation(
    data: Scanpaths,
    maps: Maps,
    by: By = (),
    *,
    width: float = 0.25,
    reach: float = 10.0,
    estimator: Estimator = "ratio",
) -> pd.DataFrame:
    """How often two fixations of a trial lie a `distance` apart, relative to independent draws from its map.

    `pair_correlation` is 1 for such draws and above 1 where fixations cluster; its `se` is over observers. It uses
    the fixations on the image but each trial's first, in rings of this `width` up to `reach` degrees.

    "ratio" divides the number of `pairs` by the number expected, which for kernel estimates comes from pairs between
    different observers. "reweighted" weights each pair by the inverse of the map at both ends, with the translation
    edge correction. That is the papers' estimator, which is noisier and needs the true map.
    """
    require_positive(width=width, reach=reach)
    if estimator not in ("ratio", "reweighted"):
        raise InputError(f"There is no estimator '{estimator}'. {choices(estimator, ('ratio', 'reweighted'))}")
    groups, maps = Groups(data, by), as_densities(maps)
    used = data.on_image & (data.position_in_trial > 0)
    trial, x, y, count = data.trial_of[used], data.column("x")[used], data.column("y")[used], data.per_trial(used)
    groups.require_filled(groups.of_trial[count > 1], "trials with two fixations on the image after the first")
    # Beyond the image's shorter side, some directions hold no pair at all.
    rings = max(int(min(reach, float(data.size.min())) / width + 1e-9), 1)
    edges, pairs_a_trial = np.arange(rings + 1) * width, count * (count - 1) / 2
    unit, group, _ = groups.by_observer()

    reweighted = estimator == "reweighted"
    if reweighted:
        size = data.size[trial]
        density = maps.at_fixations(data)[used] * maps.cells**2 / size.prod(axis=1)
        expected = np.outer(np.bincount(unit, pairs_a_trial), np.pi * np.diff(edges**2))
        # Rare pairs in empty places have vast weights. A sample that has met none is too low, and also looks precise.
        least_variance = _expected_pairs(data, maps, pairs_a_trial, unit, edges, squared_weights=True)
    else:
        (expected, least_variance), on_maps = np.zeros((2, len(group), rings)), pairs_a_trial.copy()
        for trials, chances in _between_observers(data, maps, used, edges):
            np.add.at(expected, unit[trials], np.outer(pairs_a_trial[trials], chances))
            on_maps[trials] = 0
        if on_maps.any():
            expected += _expected_pairs(data, maps, on_maps, unit, edges)
    pairs, found = np.zeros(expected.shape, np.int64), np.zeros(expected.shape)
    for first, second in _pairs(trial):
        dx, dy = abs(x[second] - x[first]), abs(y[second] - y[first])
        ring = (np.hypot(dx, dy) / width).astype(np.int64)
        near = ring < rings
        first, second, place = first[near], second[near], (unit[trial[first[near]]], ring[near])
        np.add.at(pairs, place, 1)
        if reweighted:
            overlap = (size[first, 0] - dx[near]) * (size[first, 1] - dy[near])
            np.add.at(found, place, 1 / (density[first] * density[second] * overlap))
    return _pooled(groups, group, edges, pairs, found if reweighted else pairs, expected, least_variance)


def _pooled(
    groups: Groups,
    group: Ints,
    edges: Floats,
    pairs: Ints,
    found: Floats | Ints,
    expected: Floats,
    least_variance: Floats,
) -> pd.DataFrame:
    """The ratio of sums over observers, with the standard error of such a ratio."""
    centers = (edges[:-1] + edges[1] / 2).round(9)
    rows = pd.DataFrame(
        {"group": np.repeat(group, len(centers)), "distance": np.tile(centers, len(group))}
        | {
            "pairs": pairs.ravel(),
            "found": found.ravel(),
            "expected": expected.ravel(),
            "least": least_variance.ravel(),
        }
    ).query("expected > 0")
    keys = [rows["group"], rows["distance"]]
    ratio = rows["found"].groupby(keys).transform("sum") / rows["expected"].groupby(keys).transform("sum")
    sums = rows.assign(misfit=(rows["found"] - ratio * rows["expected"]) ** 2, observers=1)
    sums = sums.groupby(["group", "distance"]).sum()
    observers = sums["observers"].where(sums["observers"] > 1)
    table = {
        "pair_correlation": sums["found"] / sums["expected"],
        "se": np.sqrt(np.maximum(sums["misfit"] * observers / (observers - 1), sums["least"])) / sums["expected"],
    }
    return groups.labelled(pd.DataFrame(table).join(sums[["pairs", "observers"]]).reset_index())
