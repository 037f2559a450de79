"""The comparison's items on the field's metrics and on the similarity of whole scanpaths."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.comparison import mean_metrics
from gazewalk.analysis.similarity.baseline import MOST_PARTNERS
from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.style import OBSERVED, panels
from gazewalk.report.items import Item, Picture, Table
from gazewalk.runs.metrics import CENTER_BIAS, MAP_DRAWS, OTHER_OBSERVERS
from gazewalk.runs.results import Results

_AXES = {"information_gain": "information gain (bits a fixation)", "nss": "NSS", "auc": "AUC"}


def _draw(means: pd.DataFrame) -> Figure:
    shown = {name: label for name, label in _AXES.items() if (means["metric"] == name).any()}
    figure, axes = panels(len(shown), size=(3.3, 0.9 + 0.28 * means["source"].nunique()), sharey=True)
    for ax, (metric, label) in zip(axes, shown.items(), strict=True):
        rows = means[means["metric"] == metric]
        plot_intervals(
            rows.assign(is_model=~rows["source"].isin([CENTER_BIAS, OTHER_OBSERVERS])), ax, "source", filled="is_model"
        )
        for value in rows.loc[rows["source"].isin([CENTER_BIAS, OTHER_OBSERVERS]), "mean"]:
            ax.axvline(value, color="0.6", linestyle=":", linewidth=0.9)
        ax.set(xlabel=label, **({"xlim": (min(0.48, rows["mean"].min() - 0.05), 1)} if metric == "auc" else {}))
    return figure


def items(results: Results) -> list[Item]:
    found: list[Item] = []
    if len(trials := results.tables.get("metrics", pd.DataFrame())):
        means = mean_metrics(trials, ["source"])
        caption = (
            "The same held-out fixations by the saliency field's metrics, with 95% intervals that allow for observers "
            "and images. Information gain is over the centre bias. NSS is how many SDs the model's map lies above its "
            "mean at the fixation, and AUC the share of the image that it ranks lower; both use the mean map of up to "
            f"{MAP_DRAWS} posterior draws. Hollow points are landmarks that ignore the scanpath so far, where the data "
            "allow them: where people look on any image, and where the other observers looked on this one."
        )
        found.append(Picture("metrics", caption, means, partial(_draw, means)))
        found.append(Table("metric_means", "The same means, beside the bits over a uniform map.", means, folded=True))
    if len(similar := results.tables.get("similarity", pd.DataFrame())):
        caption = (
            f"How similar each held-out scanpath is to those of up to {MOST_PARTNERS} other observers on the same "
            f"image (“{OBSERVED}”), and to each model's simulations of those other trials. string_edit and dtw are "
            "distances, and the rest are 1 for identical scanpaths. A model without a timer copies the observed "
            "durations. These scores can prefer a wrong model to the true one, so rank models by their gains."
        )
        found.append(Table("similarity", caption, similar, folded=True))
    return found
