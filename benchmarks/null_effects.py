"""How often a contrast is significant when tasks have no effect: `python benchmarks/null_effects.py [STUDIES]`.

Made-up estimates of 32 observers in 4 tasks: skewed, with observer × task variation that differs between contrasts.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import gazewalk as gw

CONTRASTS = {
    "late": {"a": -0.5, "b": -0.5, "c": 0.5, "d": 0.5},
    "first": {"a": -1, "b": 1},
    "second": {"c": -1, "d": 1},
}


def main(studies):
    rng = np.random.default_rng(0)
    logs = (
        rng.normal(0, 0.3, (studies, 32, 1))
        + rng.normal(0, 0.15, (studies, 32, 4))
        + rng.normal(0, 0.1, (studies, 32, 1)) * [-1, -1, 1, 1]
    )
    labels = pd.MultiIndex.from_product(
        [range(studies), [f"s{k}" for k in range(32)], list("abcd")], names=["parameter", "subject", "task"]
    )
    significant = (
        gw.parameter_effects(pd.Series(np.exp(logs).ravel(), labels, name="mean").reset_index(), {"task": CONTRASTS})[
            "p"
        ]
        < 0.05
    )
    low, high = np.array(stats.binom.interval(0.99, len(significant), 0.05)) / len(significant)
    print(
        f"{significant.mean():.1%} of {len(significant)} tests are significant; "
        f"the binomial 99% range is {low:.1%} to {high:.1%}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
