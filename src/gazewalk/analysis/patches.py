"""The spectra of fixated patches against control patches (Rothkegel 2018, §4.4.3)."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import column_names
from gazewalk.analysis.spectra import frequencies, summed_amplitudes
from gazewalk.arrays import Bools, Floats, Ints, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import Pictures, stored_levels
from gazewalk.density.base import Key, describe
from gazewalk.errors import InputError, listing
from gazewalk.stimuli.embedding import luminance

PATCH_PX = 79
_COLUMNS = ["fx", "fy", "fixated", "control", "ratio", "relative", "variability", "patches"]
_SCALE_TOLERANCE = 0.05  # pictures whose pixels differ by more have different frequencies in one cell
_ROUNDING_NOISE = 1e-6  # as a share of the mean luminance


@dataclass(frozen=True)
class _Scene:
    image: str
    luminance: Singles
    pixels_per_degree: Floats

    def corners(self, shares: Floats, size: int) -> tuple[Ints, Bools]:
        """Of the patches around positions given as shares of (height, width), and whether each lies wholly inside."""
        shape = self.luminance.shape
        corners = np.floor(np.clip(shares, -1, 2) * shape).astype(np.int64) - size // 2
        return corners, np.minimum(corners, shape - corners - size).min(axis=1) >= 0


def _scene(pictures: Pictures, image: str, size: Floats, gamma: float) -> _Scene:
    picture = pictures.open(image, size)
    levels, white = stored_levels(picture)
    return _Scene(image, luminance(levels, gamma, white), picture.size / size)


def _require_same_scale(scene: _Scene, first: _Scene) -> None:
    if (abs(np.log(scene.pixels_per_degree / first.pixels_per_degree)) > _SCALE_TOLERANCE).any():
        raise InputError(
            f"Image '{scene.image}' has {scene.pixels_per_degree[0]:.3g} px a degree and '{first.image}' has "
            f"{first.pixels_per_degree[0]:.3g}, so their patches do not compare. Use the pictures as they were shown."
        )


def _sums(
    data: Scanpaths, pictures: Pictures, by: Sequence[str], gamma: float, size: int
) -> tuple[dict[Key, Floats], dict[Key, int], _Scene]:
    """Each group's sums as [fixated or control, amplitude or its square, fy, fx], and its number of patches."""
    images = [(image, trials) for (image,), trials in data.groups(["image"]).items()]
    if len(images) < 2:
        raise InputError("Control patches come from the next image, so patch spectra need trials on two or more.")
    sums: dict[Key, Floats] = defaultdict(lambda: np.zeros((2, 2, size, size)))
    counts: dict[Key, int] = defaultdict(int)
    first = scene = _scene(pictures, images[0][0], data.size[images[0][1][0]], gamma)
    for (_, trials), following in zip(images, [*images[1:], None], strict=True):
        control = _scene(pictures, following[0], data.size[following[1][0]], gamma) if following else first
        _require_same_scale(control, first)
        viewed = data.take(trials)
        shares = viewed.fixations[["y", "x"]].to_numpy() / viewed.size[viewed.trial_of, ::-1]
        (own, inside), (other, other_inside) = scene.corners(shares, size), control.corners(shares, size)
        for levels, members in viewed.groups(by).items():
            rows = np.concatenate([np.arange(*viewed.bounds[trial : trial + 2]) for trial in members])
            if len(rows := rows[inside[rows] & other_inside[rows]]):
                sums[levels][0] += summed_amplitudes(scene.luminance, own[rows], size)
                sums[levels][1] += summed_amplitudes(control.luminance, other[rows], size)
                counts[levels] += len(rows)
        scene = control
    return sums, counts, first


def _quotient(above: Floats, below: Floats, amplitude: Floats) -> Floats:
    """NaN where the amplitude that is divided by is only rounding noise."""
    return np.divide(above, below, out=np.full(below.shape, np.nan), where=below > _ROUNDING_NOISE * amplitude.max())


def patch_spectra(
    data: Scanpaths,
    folder: str | PathLike[str],
    by: Sequence[str] = (),
    *,
    gamma: float,
    size: int = PATCH_PX,
    stretched: bool = False,
) -> pd.DataFrame:
    """Each group's mean amplitude spectrum of luminance in the `size` px patches around its fixations.

    A fixation's control patch lies at the same place in the next image, and it counts if both patches are whole.
    There is a row for each `fx` and `fy` in cycles a degree. `ratio` is `fixated` over `control`, `relative` is
    `fixated` over that of all groups, and `variability` is the fixated amplitudes' SD over their mean.
    """
    if size < 3 or size % 2 == 0:
        raise InputError(f"A patch of {size} px has no central pixel with neighbours. Give an odd size of 3 or more.")
    by = column_names(by)
    if taken := {*_COLUMNS, "frequency"} & set(by):
        raise InputError(f"by names {listing(sorted(taken))}, which the result has too. Rename that column.")
    data.require_columns([name for name in by if name not in data.trials], "by")
    sums, counts, first = _sums(data, Pictures(folder, stretched), by, gamma, size)
    if not counts:
        raise InputError(f"No fixation has a whole patch of {size} px around it. Choose a smaller size.")
    groups = data.groups(by)
    if empty := [f"({describe(by, levels)})" for levels in groups if levels not in counts]:
        warnings.warn(f"No fixation has a whole patch in {listing(empty)}, so the spectra omit that.", stacklevel=2)

    overall = np.sum([each[0, 0] for each in sums.values()], axis=0).ravel() / sum(counts.values())
    axes, tables = frequencies(size, tuple(first.pixels_per_degree)), []
    for levels in filter(counts.__contains__, groups):
        (fixated, squares), (control, _) = sums[levels].reshape(2, 2, -1) / counts[levels]
        table = axes.assign(
            fixated=fixated,
            control=control,
            ratio=_quotient(fixated, control, control),
            relative=_quotient(fixated, overall, overall),
            variability=_quotient(np.sqrt(np.maximum(squares - fixated**2, 0)), fixated, fixated),
            patches=counts[levels],
        )
        tables.append(table.assign(**dict(zip(by, levels, strict=True)))[[*by, *_COLUMNS]])
    spectra = pd.concat(tables, ignore_index=True)
    if spectra.isna().any(axis=None):
        warnings.warn("At some frequencies all patches are blank, so the quotients there are NaN.", stacklevel=2)
    return spectra


def pooled_spectrum(spectra: pd.DataFrame) -> pd.DataFrame:
    """The groups of a table of `patch_spectra` as one."""
    weighted = spectra.assign(**{name: spectra[name] * spectra["patches"] for name in ("fixated", "control")})
    sums = weighted.groupby(["fx", "fy"], sort=False)[["fixated", "control", "patches"]].sum().reset_index()
    fixated, control = ((sums[name] / sums["patches"]).to_numpy() for name in ("fixated", "control"))
    return sums.assign(fixated=fixated, control=control, ratio=_quotient(fixated, control, control))


def radial_spectra(spectra: pd.DataFrame) -> pd.DataFrame:
    """The table of `patch_spectra` averaged over orientations, in rings one step of frequency wide."""
    by, steps = [name for name in spectra if name not in _COLUMNS], np.unique(abs(spectra["fx"]))
    ring = np.rint(np.hypot(spectra["fx"], spectra["fy"]) / steps[1]).astype(np.int64)
    inside = spectra.assign(frequency=ring * steps[1])[(ring > 0) & (ring < len(steps))].sort_values("frequency")
    rings = inside.groupby([*by, "frequency"], sort=False)[["fixated", "control"]].mean().reset_index()
    ordered = spectra[[*by, "patches"]].drop_duplicates()
    rings = ordered.merge(rings, on=by) if by else ordered.merge(rings, how="cross")
    ratio = _quotient(*(table.to_numpy() for table in (rings["fixated"], rings["control"], spectra["control"])))
    return rings.assign(ratio=ratio)[[*by, "frequency", "fixated", "control", "ratio", "patches"]]
