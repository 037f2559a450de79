"""Rectangles, circles and polygons, from a table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.path import Path as Outline

from gazewalk.arrays import Bools, Floats
from gazewalk.data import columns
from gazewalk.data.areas.base import Areas
from gazewalk.data.coordinates import Coordinates
from gazewalk.data.pictures import bare_name
from gazewalk.data.rows import Source, read_rows
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.settings import TableSettings
from gazewalk.errors import InputError, choices

EVERY_IMAGE = "*"
_POINTS = {"rectangle": "x1 y1 x2 y2", "circle": "x y radius", "polygon": "x1 y1 x2 y2 x3 y3 …"}
_EDGE = 1e-9  # degrees. An edge belongs to its area, however the change of units rounds it


class _Shape(NamedTuple):
    image: str
    area: str
    kind: str
    corners: Floats  # for a circle, those of the square around it
    place: str


def _shape(image: str, area: str, kind: str, points: str, place: str) -> _Shape:
    if not image or not area:
        raise InputError(f"{place}: the image or the area has no name. Write {EVERY_IMAGE} for every image.")
    if (kind := kind.casefold()) not in _POINTS:
        raise InputError(f"{place}: there is no shape '{kind}'. {choices(kind, _POINTS)}")
    numbers = pd.to_numeric(pd.Series(points.replace("−", "-").split(), dtype=object), errors="coerce").to_numpy(float)
    fits = {"rectangle": len(numbers) == 4, "circle": len(numbers) == 3, "polygon": len(numbers) in range(6, 10**6, 2)}
    if not fits[kind] or not np.isfinite(numbers).all():
        raise InputError(
            f"{place}: a {kind}'s points are '{_POINTS[kind]}', with spaces between them and no commas, but here they "
            f"are '{points[:60]}'."
        )
    corners = numbers[:2] + np.array([[-1], [1]]) * max(numbers[2], 0) if kind == "circle" else numbers.reshape(-1, 2)
    if not np.ptp(corners, axis=0).all():
        raise InputError(f"{place}: the {kind} '{points[:60]}' has no width or no height.")
    return _Shape(bare_name(image), area, kind, corners, place)


def _holds(kind: str, corners: Floats, positions: Floats) -> Bools:
    if kind == "polygon":  # the sign of the margin that widens an outline depends on its direction
        outline = Outline(np.vstack([corners, corners[:1]]), closed=True)
        return outline.contains_points(positions, radius=_EDGE) | outline.contains_points(positions, radius=-_EDGE)
    offsets = (positions - corners.mean(axis=0)) / (np.ptp(corners, axis=0) / 2 + _EDGE)
    return np.asarray(np.linalg.norm(offsets, 2 if kind == "circle" else np.inf, axis=1) <= 1)


class ShapeAreas(Areas):
    def __init__(self, source: Source, coordinates: Coordinates) -> None:
        plain = TableSettings(position_unit="px", duration_unit="ms")
        rows = read_rows(source, plain, columns.AREAS, coordinates.folder)
        self._coordinates, self._of_image = coordinates, dict[str, list[tuple[int, _Shape]]]()
        for row, *cells in rows.table[list(columns.AREAS.required)].itertuples():
            shape = _shape(*cells, place=rows.place(row))  # type: ignore[misc]
            self._of_image.setdefault(shape.image, []).append((row, shape))

    def on(self, image: str, data: Scanpaths) -> Iterator[tuple[str, Bools]]:
        listed = sorted(self._of_image.get(bare_name(image), []) + self._of_image.get(EVERY_IMAGE, []))
        if not (shapes := [shape for _, shape in listed]):
            return
        given = np.concatenate([shape.corners for shape in shapes])
        converted = self._coordinates.in_degrees(pd.Series([image] * len(given)), given)
        positions, inside = data.fixations[["x", "y"]].to_numpy(float), dict[str, Bools]()
        for shape, corners in zip(
            shapes, np.split(converted, np.cumsum([len(each.corners) for each in shapes[:-1]], dtype=int)), strict=True
        ):
            if (corners.max(axis=0) <= 0).any() or (corners.min(axis=0) >= data.size[0]).any():
                raise InputError(
                    f"{shape.place}: the area '{shape.area}' lies wholly outside image '{image}'. Give its points in "
                    "the unit and from the origin of the fixations."
                )
            inside[shape.area] = _holds(shape.kind, corners, positions) | inside.get(shape.area, False)
        yield from inside.items()


def read_areas(source: Source, **geometry: Any) -> Areas:
    """Read areas of interest that are rectangles, circles or polygons.

    Parameters
    ----------
    source : path or DataFrame
        With the columns `image`, `area`, `shape` and `points`. The points are numbers with spaces between them:
        two opposite corners, a centre and a radius, or the vertices. Rows with one image and area form one area,
        and the image "*" stands for all.
    **geometry
        The points' unit and origin and the images' size, as for `read_fixations`.

    Returns
    -------
    Areas
    """
    return ShapeAreas(source, Coordinates.of({"duration_unit": "ms"} | geometry, "read_areas"))
