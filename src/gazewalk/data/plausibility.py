"""Whether the data fit the declared units and geometry, and the likely cause where they do not."""

from typing import get_args

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints
from gazewalk.data.geometry import PER_SECOND, Extents, on_image, to_degrees
from gazewalk.data.rows import Rows
from gazewalk.data.settings import TableSettings
from gazewalk.errors import InputError, listing

_MEDIAN_SECONDS = (0.01, 10.0)
_MOST_POSITIONS = 200_000  # evenly spaced rows tell as much as all
_FEWEST_STRAYS = 10  # fewer fixations off the image show no pattern
_FEWEST_OF_AN_OBSERVER, _DURATION_RATIO, _POSITION_RATIO = 5, 100, 8
_SCREENS = """1024x768 1152x864 1280x720 1280x800 1280x960 1280x1024 1360x768 1366x768 1400x1050 1440x900 1600x900
    1600x1200 1680x1050 1920x1080 1920x1200 2560x1440 2560x1600 3840x2160"""
_UNLESS_RIGHT = "If all is right as declared, set check_geometry = false under [data]."
_SWAPPED = "x and y seem to be swapped: exchange them in columns, or the width and height in the image's size."
_ON_THE_SCREEN = (
    "If they are the screen's coordinates, say where the image lay on it, as in offset = [112, 84], or with "
    'offset = "centered" and screen_size_px. If they are the image\'s own, check its size and set offset = [0, 0].'
)


def _refuse_odd_observers(sizes: pd.Series, ratio: float, what: str, source: str) -> None:
    """`sizes` has a typical value for each observer."""
    if len(sizes) > 1 and sizes.max() > ratio * sizes.min() > 0:
        typical = sizes.quantile(0.5, interpolation="higher")
        odd = abs(np.log(sizes / typical)) > np.log(ratio) / 2
        raise InputError(
            f"{source}: the {what} of observer {listing(sizes.index[odd])} seem to be in another unit. They are about "
            f"{sizes[odd].iloc[0]:.4g}, where the others' are about {typical:.4g}. Convert them, or leave them out."
        )


def check_units(read: pd.DataFrame, usable: Ints, table: TableSettings, source: str) -> None:
    """Each observer's numbers against the others', and the durations against their declared unit."""
    rows = read.take(usable[:: len(usable) // _MOST_POSITIONS + 1])
    is_placeholder = (rows["x"] == rows["y"]) & (rows["x"] % 1 == 0)
    sizes = rows[["duration"]].assign(reach=np.maximum(abs(rows["x"]), abs(rows["y"])).mask(is_placeholder))
    observers = sizes.groupby(rows["subject"], observed=True)
    typical = observers.median()[observers.count() >= _FEWEST_OF_AN_OBSERVER]
    _refuse_odd_observers(typical["duration"].dropna(), _DURATION_RATIO, "durations", source)
    if table.check_geometry:
        # Someone who stares at the centre has small numbers too, if that is the origin.
        ratio = _POSITION_RATIO * (2 if table.origin == "center" else 1)
        _refuse_odd_observers(typical["reach"].dropna(), ratio, "positions", source)
    median = float(rows["duration"].median())
    shortest, longest = _MEDIAN_SECONDS
    plausible = [unit for unit, count in PER_SECOND.items() if shortest <= median / count < longest]
    if table.duration_unit not in plausible:
        fix = f'Set duration_unit = "{plausible[0]}".' if plausible else "Check that the column holds durations."
        raise InputError(
            f'{source}: duration_unit is "{table.duration_unit}", but then the median fixation lasts '
            f"{median / PER_SECOND[table.duration_unit]:g} s. {fix}"
        )


def check_screen(rows: Rows, table: TableSettings, extents: Extents) -> None:
    """A tracker's positions are the screen's, so an image that did not fill it needs an offset."""
    if rows.screen_px and extents.screen_px and not np.allclose(rows.screen_px, extents.screen_px, atol=1):
        raise InputError(
            f"{rows.source} was recorded on a screen of {rows.screen_px[0]:g} × {rows.screen_px[1]:g} px, which "
            "screen_size_px contradicts. Correct it."
        )
    screen = rows.screen_px or extents.screen_px
    of_the_screen = table.position_unit == "screen-fraction" or (
        rows.format.of_the_screen and table.position_unit == "px"
    )
    if screen and of_the_screen and "offset" not in table.model_fields_set and extents.px is not None:  # noqa: SIM102
        if table.origin != "center" and not np.allclose(extents.px.T, screen, atol=1):
            raise InputError(
                f"{rows.source}: positions are those of a screen of {screen[0]:g} × {screen[1]:g} px, which the images "
                'do not fill. Say where they lay: offset = "centered", or a corner as in offset = [112, 84].'
            )


def check_positions(
    positions: Floats, table: TableSettings, extents: Extents, source: str, observers: Ints | None = None
) -> None:
    """Fixations come with their `observers`. Of samples, only most need to lie on the image: blinks lead off it."""
    if not table.check_geometry or not positions.size:
        return
    some = slice(None, None, -(-positions.shape[1] // _MOST_POSITIONS))
    positions, extents = np.clip(positions[:, some], -1e15, 1e15), extents.take(some)
    (left, top), (right, bottom) = positions.min(axis=1), positions.max(axis=1)
    ranges = f"x runs from {left:g} to {right:g} and y from {top:g} to {bottom:g}"
    if unit := _smaller_unit(positions, table, extents):
        raise InputError(
            f'{source}: position_unit is "{table.position_unit}", but {ranges}, a tiny part of the image. {unit} '
            f"{_UNLESS_RIGHT}"
        )
    off = _share_off(positions, table, extents)
    cause = _likely_cause(positions, table, extents, off) if off > 0.5 or observers is not None else None
    if not cause and observers is not None and "offset" not in table.model_fields_set and table.origin != "center":
        cause = _larger_screen(positions, table, extents, observers[some])
    if cause:
        width, height = np.median(extents.deg, axis=1)
        raise InputError(
            f"{source}: {off:.0%} of the positions lie off the image ({ranges}, in {table.position_unit}; "
            f"the image is {width:.4g}° × {height:.4g}°). {cause} {_UNLESS_RIGHT}"
        )


def _share_off(positions: Floats, table: TableSettings, extents: Extents, **changes: object) -> float:
    degrees = to_degrees(positions, table.model_copy(update=changes), extents)
    return 1 - float(on_image(*degrees, *extents.deg).mean())


def _smaller_unit(positions: Floats, table: TableSettings, extents: Extents) -> str | None:
    """An offset would be in either unit, so this looks at the raw numbers alone."""
    width = np.median(extents.deg[0])
    size = {"px": extents.px, "deg": extents.deg}.get(table.position_unit)
    if size is None:
        return None
    enough = table.position_unit == "px" or positions.shape[1] >= _FEWEST_STRAYS
    if enough and np.quantile(abs(positions).max(axis=0), 0.9) <= 1.1 and np.median(size[0]) > 8:
        return 'If these are fractions, set position_unit = "screen-fraction" or "image-fraction".'
    if table.position_unit == "px" and np.median(size[0]) > 4 * width:
        reach = np.quantile((abs(positions) / extents.deg).max(axis=0), 0.95)
        if reach < 2 and np.ptp(np.quantile(positions[0], [0.05, 0.95])) < 1.2 * width:
            return 'If these are degrees, set position_unit = "deg".'
    return None


def _likely_cause(positions: Floats, table: TableSettings, extents: Extents, off: float) -> str | None:
    """Nothing where the fixations off the image look like the few that every study has."""
    count = positions.shape[1]
    if off <= 0.5 and (off < 0.01 or off * count < _FEWEST_STRAYS):
        return None
    if _share_off(positions[::-1], table, extents) < min(off / 4, 0.1) and off > 0.02:
        return _SWAPPED
    if off > 0.5:
        if table.position_unit != "px" and np.median(abs(positions).max(axis=0)) > 2 * extents.deg.max():
            return 'If these are pixels, set position_unit = "px" and give size_px.'
        for origin in get_args(TableSettings.model_fields["origin"].annotation):
            if table.offset != "centered" and _share_off(positions, table, extents, origin=origin) < 0.1:
                return f'They would fit with origin = "{origin}".'
        if _share_off(positions * [[1], [-1]], table, extents) < 0.1:
            return "They would fit if y pointed the other way: change its sign, or the origin."
        return f"Check position_unit and origin. {_ON_THE_SCREEN}"
    return None


def _filled_screen(positions: Floats, size: Floats) -> str | None:
    """A common screen that is larger than the image on one axis, and at whose far edges the positions stop."""
    for name in _SCREENS.split():
        edges = np.array(name.split("x"), float)[:, None]
        before, beyond = (
            ((positions > 0.95 * edges) & (positions <= edges)).sum(axis=1),
            (positions > edges).sum(axis=1),
        )
        if (edges > size + 1).any() and (before >= _FEWEST_STRAYS / 2).all() and (beyond <= before / 8).all():
            return name.replace("x", " × ")
    return None


def _larger_screen(positions: Floats, table: TableSettings, extents: Extents, observers: Ints) -> str | None:
    """Signs that the positions are those of a screen around the image."""
    if extents.px is not None and extents.screen_px and np.allclose(extents.px.T, extents.screen_px, atol=1):
        return None
    shares = to_degrees(positions, table, extents) / extents.deg
    if table.y_points_up:
        shares[1] = 1 - shares[1]
    near, far = (shares < 0).sum(axis=1), (shares > 1).sum(axis=1)
    if far.sum() < _FEWEST_STRAYS / 2:
        return None
    if table.position_unit == "px" and (
        screen := _filled_screen(positions, np.median(np.asarray(extents.px), axis=1, keepdims=True))
    ):
        return f"They fill a screen of {screen} px. {_ON_THE_SCREEN}"
    # Gaze gathers beyond the image's middle and spills over its far edges alone. So does one observer's that drifts,
    # but not as far, and other observers' drifts another way.
    medians = pd.DataFrame(shares.T).groupby(observers).median()
    fewest = max(_FEWEST_STRAYS, (0.01 if len(medians) > 2 else 0.08) * len(observers))
    if not ((far >= fewest) & (far > 3 * near) & (medians.median().to_numpy() > 0.55)).any():
        return None
    fewer = _share_off(positions[::-1], table, extents) < _share_off(positions, table, extents)
    return f"Fewer would if x and y were swapped. {_ON_THE_SCREEN}" if fewer else _ON_THE_SCREEN
