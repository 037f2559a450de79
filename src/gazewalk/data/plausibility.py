"""Whether the data fit the declared units and geometry, and the likely cause where they do not."""

from typing import get_args

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.geometry import PER_SECOND, Extents, on_image, to_degrees
from gazewalk.data.rows import Rows
from gazewalk.data.settings import TableSettings
from gazewalk.errors import InputError

_MEDIAN_SECONDS = (0.01, 10.0)
_MOST_POSITIONS = 200_000  # evenly spaced rows tell as much as all
_FEWEST_STRAYS = 10  # fewer fixations off the image show no pattern
_UNLESS_RIGHT = "If all is right as declared, set check_geometry = false under [data]."
_SWAPPED = "x and y seem to be swapped: exchange them in columns, or the width and height in the image's size."
_ON_THE_SCREEN = (
    "If they are the screen's coordinates, say where the image lay on it, as in offset = [112, 84], or with "
    'offset = "centered" and screen_size_px. If they are the image\'s own, check its size and set offset = [0, 0].'
)


def check_durations(duration: Floats, table: TableSettings, source: str) -> None:
    median = float(np.median(duration))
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
    of_the_screen = table.position_unit == "screen-fraction" or (rows.from_a_tracker and table.position_unit == "px")
    if screen and of_the_screen and "offset" not in table.model_fields_set and extents.px is not None:  # noqa: SIM102
        if table.origin != "center" and not np.allclose(extents.px.T, screen, atol=1):
            raise InputError(
                f"{rows.source}: positions are those of a screen of {screen[0]:g} × {screen[1]:g} px, which the images "
                'do not fill. Say where they lay: offset = "centered", or a corner as in offset = [112, 84].'
            )


def check_positions(
    positions: Floats, table: TableSettings, extents: Extents, source: str, *, samples: bool = False
) -> None:
    """Of `samples`, only most need to lie on the image: they run off it with every blink."""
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
    if (off > 0.5 or not samples) and (cause := _likely_cause(positions, table, extents, off)):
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
    off_if_swapped = _share_off(positions[::-1], table, extents)
    if off_if_swapped < min(off / 4, 0.1) and off > 0.02:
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
    if "offset" in table.model_fields_set or table.origin == "center":
        return None
    # On a larger screen, gaze gathers beyond the image's middle and spills over its far edges alone.
    shares = to_degrees(positions, table, extents) / extents.deg
    if table.y_points_up:
        shares[1] = 1 - shares[1]
    near, far = (shares < 0).sum(axis=1), (shares > 1).sum(axis=1)
    spills = (far >= max(_FEWEST_STRAYS, 0.01 * count)) & (far > 3 * near) & (np.median(shares, axis=1) > 0.55)
    if not spills.any():
        return None
    return f"Fewer would if x and y were swapped. {_ON_THE_SCREEN}" if off_if_swapped < off else _ON_THE_SCREEN
