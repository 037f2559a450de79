"""Which of two maps draws the eyes? Each gets an exponent, beside a preference for short saccades.

gazewalk fetch osie --stimuli
python recipes/two_maps.py osie/study.toml

The maps here are the learned and the graph-based saliency. To weigh a map of your own, such as a meaning map, read it
with `gw.read_densities`.
"""

import sys

import pandas as pd
from scipy import stats

import gazewalk as gw

IMAGES, GRID = range(1051, 1101), 64  # neither map was fitted to these images
WEIGHT = gw.Prior(mean=0, sd=2, low=-10, high=10)


@gw.factor(learned=WEIGHT, graph=WEIGHT, nearness=WEIGHT)
def two_maps(target, step, p):
    """Without the last term, either map would get the credit for merely being high near the current fixation."""
    return target.maps.learned**p.learned * target.maps.graph**p.graph * (2 + target.amplitude) ** -p.nearness


def main():
    study = gw.load_study(sys.argv[1])
    data = study.data.select(image=IMAGES)
    both = {name: gw.image_densities(study.stimuli.folder, method=name, grid=GRID) for name in ("learned", "graph")}
    model, maps = gw.model("uniform", mechanisms=[two_maps]), both["learned"].with_maps(**both)
    fits = {
        name: gw.fit(model, data.take(trials), maps, seed=1) for (name,), trials in data.groups(["subject"]).items()
    }
    table = pd.concat({name: fit.summary() for name, fit in fits.items()}, names=["subject"]).reset_index("subject")
    print("Each observer's posterior:")
    print(table[["subject", "parameter", "mean", "q05", "q95", "converged"]].round(2).to_string(index=False))
    print("\nThe mean over observers, with its 95% interval:")
    for name, means in table.groupby("parameter")["mean"]:
        low, high = stats.ttest_1samp(means, 0).confidence_interval()
        print(f"{name}: {means.mean():.2f} ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
