"""The CUDA back end beside the processor's kernel, on the Potsdam data."""

import numpy as np
from kernel import early_leftward, potsdam
from measuring import OFF_DEFAULT, best_seconds, plain_evaluation

import gazewalk as gw
from gazewalk.models.likelihood import Likelihood


def scoring():
    """A fit's 11 trials under many rows of parameters, with the copies to the GPU and back."""
    study, rng, usual = potsdam(), np.random.default_rng(1), gw.model("scenewalk2023")
    data, maps = study.data.select(subject=1).take(np.arange(11)), study.densities()
    count = data.position_scored.sum()
    (plain,) = best_seconds(plain_evaluation(data, maps), repeats=2)
    models = {
        "scenewalk2023": usual,
        "scenewalk_plus": study.prepared(gw.model("scenewalk_plus")),
        "the manual's mechanism": usual.variant(mechanisms=[early_leftward]),
    }
    for name, model in models.items():
        given = OFF_DEFAULT | {each: 0.1 for factor in model.factors for each in factor.parameters}
        on_gpu, on_cpu = (Likelihood.of(model.on(device), data, maps).before_noise for device in ("cuda", "cpu"))
        few, many = (
            model.values({key: value * rng.lognormal(0, 0.3, rows) for key, value in given.items()})
            for rows in (12, 4096)
        )
        small, large, core = best_seconds(lambda: on_gpu(few), lambda: on_gpu(many), lambda: on_cpu(few))  # noqa: B023
        apart = abs(np.log2((0.99 * on_gpu(few) + 0.01 / 128**2) / (0.99 * on_cpu(few) + 0.01 / 128**2))).max()
        print(
            f"{name:24}{large / 4096 / count * 1e9:6.1f} ns a fixation with 4,096 rows: "
            f"{plain * 4096 / large:,.0f} × plain, {core / 12 * 4096 / large:.0f} × one core. "
            f"{small / 12 / count * 1e9:.0f} ns with 12. At most {apart:.0e} bit apart",
            flush=True,
        )


if __name__ == "__main__":
    scoring()
