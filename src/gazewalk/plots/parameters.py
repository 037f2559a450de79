"""Posteriors, their diagnostics and their recovery."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gazewalk.inference.diagnostics import LEAST_ESS, MOST_R_HAT
from gazewalk.plots.style import PALETTE, TROUBLE, colours


def plot_marginals(curves: pd.DataFrame, ax: Axes, interval: tuple[float, float]) -> None:
    """`curves` has `fit`, `value`, `posterior`, `prior` and `converged`, with all fits on one grid."""
    wide = curves.pivot_table("posterior", "fit", "value", sort=False)
    converged = curves.groupby("fit", sort=False)["converged"].first().to_numpy()
    grid = wide.columns.to_numpy()
    ax.axvspan(*interval, color=PALETTE[1], alpha=0.25, linewidth=0, gid="50% interval of the mean curve")
    alpha = float(np.clip(3 / np.sqrt(len(wide)), 0.15, 0.8))
    for chosen, look in (
        (converged, {"color": PALETTE[0], "alpha": alpha, "gid": "one fit"}),
        (~converged, {"color": TROUBLE, "linestyle": "--", "gid": "not converged"}),
    ):
        if chosen.any():
            ax.add_collection(
                LineCollection([np.column_stack([grid, row]) for row in wide.to_numpy()[chosen]], linewidth=0.7, **look)
            )
    ax.plot(grid, wide.mean(), color="black", linewidth=1.6, gid="mean of the fits")
    ax.plot(grid, curves["prior"].iloc[: len(grid)], color="black", linestyle=":", gid="prior")
    # One very narrow posterior should not flatten all the others.
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, 1.3 * wide.max(axis=1).quantile(0.9)), yticks=[])
    ax.spines["left"].set_visible(False)


def plot_diagnostic(parameters: pd.DataFrame, ax: Axes, column: str) -> None:
    """Every fit's `r_hat` or `ess`, by parameter, with the limit that it must meet."""
    place, names = pd.factorize(parameters["parameter"])
    jitter = 0.6 * ((np.arange(len(parameters)) * 0.618034) % 1 - 0.5)
    for converged, colour, label in (True, PALETTE[0], "one fit"), (False, TROUBLE, "not converged"):
        if (chosen := parameters["converged"] == converged).any():
            ax.scatter(
                parameters[column][chosen].clip(upper=1e4 if column == "ess" else 3),
                (place + jitter)[chosen],
                8,
                colour,
                alpha=0.6,
                linewidths=0,
                gid=label,
            )
    ax.axvline(
        MOST_R_HAT if column == "r_hat" else LEAST_ESS, color="black", linestyle="--", linewidth=0.8, gid="limit"
    )
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="R-hat" if column == "r_hat" else "effective sample size", ylim=(len(names) - 0.5, -0.5))


def plot_recovery(fits: pd.DataFrame, ax: Axes) -> None:
    """One parameter's posterior medians and 90% intervals against its true values, or fit by fit if it has just one."""
    varied = fits["truth"].nunique() > 1
    x = fits["truth"] if varied else fits["q50"].rank(method="first")
    colour = np.where(fits["converged"], PALETTE[0], TROUBLE)
    ax.vlines(x, fits["q05"], fits["q95"], colour.tolist(), linewidth=0.8, alpha=0.5)
    ax.scatter(x, fits["q50"], 10, colour)
    ax.axline((x.iloc[0], fits["truth"].iloc[0]), slope=int(varied), color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel="true" if varied else "fit, in order", ylabel="recovered")


def plot_shrinkage(fits: pd.DataFrame, ax: Axes) -> None:
    """One parameter's `pooled` estimates against its `separate` ones, with a colour for each `density`."""
    for density, rows in fits.groupby("density", sort=False):
        colour = np.where(rows["converged"], colours(fits["density"])[density], TROUBLE)
        ax.scatter(rows["separate"], rows["pooled"], 10, colour, alpha=0.7, linewidths=0, gid=density)
    middle = fits["separate"].mean()
    ax.axline((middle, middle), slope=1, color="black", linestyle="--", linewidth=0.8)
    ends = [*ax.get_xlim(), *ax.get_ylim()]
    ax.set(xlabel="separate", ylabel="pooled", xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)))
