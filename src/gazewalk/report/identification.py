"""The section on which task or observer a scanpath came from."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.identification import confusion
from gazewalk.plots.identification import plot_confusion
from gazewalk.plots.style import panels
from gazewalk.report.items import Item, Picture, Table


def _draw(shares: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, size=(6.4, 5.4))
    plot_confusion(shares, ax)
    return figure


def items(density: str, column: str, trials: pd.DataFrame, posterior: pd.DataFrame) -> list[Item]:
    shares = confusion(posterior, trials[column])
    caption = (
        f"For each true {column}, how often each candidate is the most probable with the "
        f"density “{density}”. Right answers lie on the diagonal."
    )
    by_trial = trials.join(posterior.add_prefix(f"p({column} = ").add_suffix(")"))
    return [
        Picture(f"confusion_{density}", caption, shares.add_prefix("as ").reset_index(), partial(_draw, shares)),
        Table(
            f"probabilities_{density}",
            "Each held-out scanpath's posterior probabilities, from equal prior ones.",
            by_trial,
            folded=True,
        ),
    ]
