"""Other implementations side by side, from checkouts that the user gives. Neither is a dependency.

Each runs in this process, so what it imports must be installed: JAX, Equinox, NumPyro and jaxtyping for the port.
"""

import sys
from dataclasses import replace

import numpy as np
from kernel import potsdam
from measuring import OFF_DEFAULT, best_seconds, plain_evaluation, trial_arrays

import gazewalk as gw

CONFIGURATION = ("subtractive", "cb", "both", "on", "add")


def _their_names(p):
    return {
        "omegaAttention": p["omega_a"], "omegaInhib": p["omega_f"], "omega_prevloc": p["omega_for"],
        "sigmaAttention": p["sigma_a"], "sigmaInhib": p["sigma_f"], "sigmaShift": p["sigma_post"],
        "gamma": p["gamma"], "lamb": p["lambda_a"], "inhibStrength": p["c_f"], "zeta": 10 ** p["log10_zeta"],
        "shift_size": p["eta"], "first_fix_OmegaAttention": p["omega_cb"], "ompfactor": p["psi"],
    }  # fmt: skip


def _authors(checkout, p, extent, precision):
    sys.path.insert(0, checkout)
    from scenewalk.scenewalk_model_object import scenewalk

    more = {
        "saclen_shift": True,
        "chii": p["chi"],
        "cb_sd": (p["sigma_cb_x"], p["sigma_cb_y"]),
        "foR_size": 2 * p["nu"],
    }
    model = scenewalk(*CONFIGURATION, extent, _their_names(p) | more)
    model.set_precision(precision)
    return model.get_scanpath_likelihood


def _jax_port(checkout, p, extent):
    sys.path.insert(0, checkout)
    import equinox
    from deepgaze_vs_scenewalk.scenewalk_jax.jax_model import SceneWalk

    names = ("inhib_method", "att_map_init_type", "shifts", "locdep_decay_switch", "omp")
    settings = dict(zip(names, CONFIGURATION, strict=True)) | {
        "dynamic_duration": False,
        "data_range": extent,
        "saclen_shift": True,
    }
    more = {"chi": p["chi"], "cb_sd_x": p["sigma_cb_x"], "cb_sd_y": p["sigma_cb_y"], "foR_size": 2 * p["nu"]}
    likelihood = equinox.filter_jit(SceneWalk.from_trained(settings, _their_names(p) | more).get_scanpath_likelihood)
    return lambda *trial: np.nansum(likelihood(*trial))


def compare(authors=None, jax_port=None):
    """On 11 trials, with positions and windows at cells' centres, where the peers put them."""
    study, model = potsdam(), gw.model("scenewalk2023")
    data, maps = study.data.select(subject=1).take(np.arange(11)), study.densities()
    (width, height), (rows, columns) = data.size[0], data.cells(128)
    data = replace(
        data, fixations=data.fixations.assign(x=(columns + 0.5) / 128 * width, y=(rows + 0.5) / 128 * height)
    )
    given = OFF_DEFAULT | {"eta": 1.0, "nu": 1.05, "center_x": width / 256, "center_y": height / 256}
    p, extent = (
        {name: float(values[0]) for name, values in model.values(given).items()},
        {"x": (0, width), "y": (0, height)},
    )
    peers = {}
    if authors:
        peers |= {
            f"the authors', {name}": _authors(authors, p, extent, kind)
            for name, kind in (("as shipped", np.longdouble), ("float64", np.float64))
        }
    if jax_port:
        peers["the JAX port"] = _jax_port(jax_port, p, extent)

    trials = [trial[:4] for trial in trial_arrays(data, maps)]
    ours = data.per_trial(model.score(data, maps, given)["spatial_bits"].fillna(0).to_numpy())
    many = data.take(np.tile(np.arange(11), 50))  # a call on 209 fixations would time little but its tables
    for name, likelihood in peers.items():
        some = trials[:2] if "shipped" in name else trials
        count = sum(len(trial[0]) - 1 for trial in some)

        def theirs(likelihood=likelihood, some=some):
            return np.array([likelihood(*trial) for trial in some], float)

        peer, own, plain = best_seconds(
            theirs, lambda: model.score(many, maps, given, jobs=1), plain_evaluation(data, maps, given), repeats=2
        )
        apart = abs(theirs() - ours[: len(some)]) / (data.counts[: len(some)] - 1)
        print(
            f"{name:26} {peer / count * 1e6:8.0f} µs a fixation, "
            f"{plain / 209 / (peer / count):.2f} × plain; gazewalk is "
            f"{peer / count / (own / many.position_scored.sum()):.0f} × as fast; trials differ by a "
            f"median of {np.median(apart):.1e} bit a fixation (most {apart.max():.1e})"
        )
        if np.median(apart) > 1e-2:
            raise SystemExit(f"The likelihoods of {name} do not agree with ours.")
