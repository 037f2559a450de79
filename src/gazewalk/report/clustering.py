"""The section on clustering."""

from gazewalk.analysis.clustering import lag_distance, pair_correlation
from gazewalk.report.items import Item
from gazewalk.report.overlay import Overlay


def items(overlay: Overlay) -> list[Item]:
    density = overlay.settings.density or overlay.study.density_names[0]
    return [
        *overlay.curves(
            "pair_correlation",
            "How often two fixations of a trial lie this far apart, relative to independent draws from the density "
            f"“{density}”. Above the dashed line they cluster more than the density explains. "
            "Bands are 95% intervals over observers.",
            lambda data, by: pair_correlation(data, overlay.maps, by),
            ("distance", "distance (°)"),
            ("pair_correlation", "pair correlation"),
            lambda ax, _: ax.axhline(1, color="0.5", linestyle="--", linewidth=0.8),
        ),
        *overlay.curves(
            "lag_distance",
            "The mean distance between fixations n and n + k. Bands are 95% intervals over observers.",
            lag_distance,
            ("lag", "lag k"),
            ("mean", "distance (°)"),
            lambda ax, _: ax.locator_params("x", integer=True),
        ),
    ]
