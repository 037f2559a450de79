"""From a table's own coordinates and units to degrees and seconds, with checks that the declared ones fit."""

import math
from typing import get_args

import numpy as np

from gazewalk.arrays import Bools, Floats
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.errors import InputError

SECONDS = {"ms": 1e-3, "s": 1.0}
_PLAUSIBLE_MEDIAN_SECONDS = (0.01, 10.0)
_WIDEST_IMAGE_DEG = 360


def size_in_degrees(image: ImageSettings) -> tuple[float, float]:
    if image.size_deg:
        return image.size_deg
    assert image.size_px
    if image.pixels_per_degree:
        return image.size_px[0] / image.pixels_per_degree, image.size_px[1] / image.pixels_per_degree
    assert image.screen_size_px
    assert image.screen_size_cm
    assert image.distance_cm
    width, height = (
        2 * math.degrees(math.atan(pixels / screen_pixels * screen_cm / 2 / image.distance_cm))
        for pixels, screen_pixels, screen_cm in zip(
            image.size_px, image.screen_size_px, image.screen_size_cm, strict=True
        )
    )
    return width, height


def on_image(x: Floats, y: Floats, width: Floats | float, height: Floats | float) -> Bools:
    """The far edges belong to the image."""
    return (x >= 0) & (x <= width) & (y >= 0) & (y <= height)


def _converted(x: Floats, y: Floats, table: TableSettings, image: ImageSettings) -> tuple[Floats, Floats]:
    width, height = size_in_degrees(image)
    x, y = x - table.offset[0], y - table.offset[1]
    if table.position_unit == "px":
        assert image.size_px
        x, y = x / image.size_px[0] * width, y / image.size_px[1] * height
    origin_x, origin_y = {"top-left": (0, 0), "bottom-left": (0, height), "center": (width / 2, height / 2)}[
        table.origin
    ]
    return origin_x + x, origin_y - y if table.y_points_up else origin_y + y


def _share_on_image(x: Floats, y: Floats, table: TableSettings, image: ImageSettings, **changes: object) -> float:
    positions = _converted(x, y, table.model_copy(update=changes), image)
    return float(on_image(*positions, *size_in_degrees(image)).mean())


def to_degrees(x: Floats, y: Floats, table: TableSettings, image: ImageSettings, source: str) -> tuple[Floats, Floats]:
    """Degrees from the image's top-left corner, with y down."""
    width, height = size_in_degrees(image)
    if max(width, height) > _WIDEST_IMAGE_DEG:
        raise InputError(
            f"{source}: the image would be {width:.0f}° × {height:.0f}°. If those are pixels, give them as size_px."
        )
    if table.position_unit == "px" and not image.size_px:
        raise InputError(
            f"{source}: positions are in pixels, so size_px is needed: the image's [width, height] in pixels."
        )
    ranges = f"x runs from {x.min():g} to {x.max():g} and y from {y.min():g} to {y.max():g}"
    if table.position_unit == "px" and image.size_px and image.size_px[0] > 4 * width:
        # An offset would be in either unit, so the test looks at the raw numbers alone.
        reach = np.quantile(np.maximum(abs(x) / width, abs(y) / height), 0.95)
        spread = np.ptp(np.quantile(x, [0.05, 0.95]))
        if reach < 2 and spread < 1.2 * width:
            raise InputError(
                f'{source}: position_unit is "px", but {ranges}, a tiny part of an image of '
                f'{image.size_px[0]:g} × {image.size_px[1]:g} px. If these are degrees, set position_unit = "deg".'
            )
    share = _share_on_image(x, y, table, image)
    if share < 0.5:
        raise InputError(
            f"{source}: {1 - share:.0%} of the fixations lie off the image ({ranges}, in {table.position_unit}; "
            f"the image is {width:.4g}° × {height:.4g}°). {_likely_fix(x, y, table, image)}"
        )
    return _converted(x, y, table, image)


def _likely_fix(x: Floats, y: Floats, table: TableSettings, image: ImageSettings) -> str:
    if table.position_unit == "deg" and np.median(np.maximum(abs(x), abs(y))) > 2 * max(size_in_degrees(image)):
        return 'If these are pixels, set position_unit = "px" and give size_px.'
    for origin in get_args(TableSettings.model_fields["origin"].annotation):
        if _share_on_image(x, y, table, image, origin=origin) > 0.9:
            return f'They would fit with origin = "{origin}".'
    return "Check position_unit, origin, offset and the image's size."


def to_seconds(duration: Floats, table: TableSettings, source: str) -> Floats:
    median = float(np.median(duration))
    shortest, longest = _PLAUSIBLE_MEDIAN_SECONDS
    plausible = [unit for unit, seconds in SECONDS.items() if shortest <= median * seconds < longest]
    if table.duration_unit not in plausible:
        fix = f'Set duration_unit = "{plausible[0]}".' if plausible else "Check that the column holds durations."
        raise InputError(
            f'{source}: duration_unit is "{table.duration_unit}", but then the median fixation lasts '
            f"{median * SECONDS[table.duration_unit]:g} s. {fix}"
        )
    # Dividing gives exactly the seconds that a user would have typed; multiplying by 0.001 does not.
    return duration / round(1 / SECONDS[table.duration_unit])
