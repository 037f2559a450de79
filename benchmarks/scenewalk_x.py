"""SceneWalk-X (bethgelab/what-moves-the-eyes), fitted on a study's training trials and scored on its held-out ones.

python benchmarks/scenewalk_x.py CHECKOUT study.toml

It runs from that checkout, with its own settings and starting values, and so needs JAX, Equinox, NumPyro, jaxtyping,
Optax and PyYAML. As in its paper, one set of parameters serves all observers.
"""

import sys
from pathlib import Path

import equinox
import jax
import numpy as np
import optax
import yaml
from jax import numpy as jnp
from measuring import trial_arrays

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean

STEPS, BATCH, RATE = 300, 6, 0.12


def their_model(checkout, size):
    sys.path.insert(0, str(checkout))
    from deepgaze_vs_scenewalk.scenewalk_jax.jax_model import SceneWalk

    settings, start = (
        yaml.safe_load((checkout / "deepgaze_vs_scenewalk/configs" / name).read_text("utf-8"))
        for name in ("model/SW_X_MIT.yaml", "init_params/SW_X_MIT_init.yaml")
    )
    del settings["_convert_"], start["_convert_"]
    settings |= settings.pop("kwargs_dict")
    settings |= {"dynamic_duration": False, "data_range": {"x": (0, size[0]), "y": (0, size[1])}}
    return SceneWalk.from_trained(settings, start)


def padded(data, maps, length):
    """Each trial's arrays, repeated to one length so that JAX compiles once, and which of its scores count."""
    scored = np.split(data.position_scored, data.bounds[1:-1])
    return [
        (*(np.resize(each, length) for each in path), density, np.pad(own, (0, length - len(own)))[1:])
        for (*path, density, _), own in zip(trial_arrays(data, maps), scored, strict=True)
    ]


def main():
    study = gw.load_study(sys.argv[2])
    test, length = study.data.take(study.held_out[0]), study.data.counts.max()
    training = study.data.take(np.setdiff1d(np.arange(len(study.data.trials)), study.held_out[0]))
    model = their_model(Path(sys.argv[1]), test.size[0])
    settings = model._not_trainable_params()  # such as the image's size
    is_free = jax.tree_util.tree_map_with_path(
        lambda path, leaf: equinox.is_inexact_array(leaf) and path[0].name not in settings, model
    )
    start, fixed = equinox.partition(model, is_free)
    print("Free:", *(path[0].name for path, _ in jax.tree_util.tree_leaves_with_path(start)))

    @jax.jit
    def bits(log_changes, *trial):
        """Each parameter changes by a factor, and so keeps its sign."""
        changed = jax.tree.map(lambda value, change: value * jnp.exp(change), start, log_changes)
        return equinox.combine(changed, fixed).get_scanpath_likelihood(*trial[:4]) + np.log2(trial[3].size)

    loss = jax.jit(jax.value_and_grad(lambda at, *trial: -jnp.where(trial[4], bits(at, *trial), 0).sum()))
    optimiser = optax.chain(optax.zero_nans(), optax.adam(optax.cosine_decay_schedule(RATE, STEPS), b2=0.95))
    at, trials, rng = (
        jax.tree.map(jnp.zeros_like, start),
        padded(training, study.densities(), length),
        np.random.default_rng(1),
    )
    state, update, recent = optimiser.init(at), jax.jit(optimiser.update), []
    order = np.concatenate([rng.permutation(len(trials)) for _ in range(STEPS * BATCH // len(trials) + 1)])
    for step, batch in enumerate(order[: STEPS * BATCH].reshape(STEPS, BATCH), 1):
        losses, slopes = zip(*(loss(at, *trials[k]) for k in batch), strict=True)
        changes, state = update(jax.tree.map(lambda *each: np.nansum(each, axis=0), *slopes), state)
        at = optax.apply_updates(at, changes)
        recent.append(-np.sum(losses) / sum(trials[k][4].sum() for k in batch))
        if step % 25 == 0:
            print(f"step {step}: {np.mean(recent[-25:]):.3f} bits a training fixation", flush=True)

    gains = np.concatenate([np.array(bits(at, *trial))[trial[4]] for trial in padded(test, study.densities(), length)])
    table = test.table[test.position_scored].assign(bits=gains, count=1.0)
    found = clustered_mean(table["bits"], table["count"], table[["subject", "image"]])
    print("Held out, it gains {mean:.2f} bits a fixation ({low:.2f} to {high:.2f})".format(**found))
    print(f"{np.isfinite(gains).sum()} of {len(gains)} scores are finite")


if __name__ == "__main__":
    main()
