"""A posterior knows the variant that was fitted."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from builders import blob_map, random_table, read

import gazewalk as gw
from gazewalk.models.catalogue import MODELS
from gazewalk.models.rebuilding import rebuilt, record_of_format_1
from gazewalk.models.record import ModelRecord

TABLE = random_table(np.random.default_rng(0), subjects=2, images=3, fixations=10)
DATA, UNSEEN = (read(TABLE.assign(pretrial=200)).select(subject=subject) for subject in (1, 2))
MAPS = gw.densities_from_arrays(dict.fromkeys([1, 2, 3], blob_map(np.random.default_rng(1), 8)), grid=8)
DIVISIVE = {"inhibition": "divisive", "fixed": {"tau_pre": 0}}


def stored(model, folder):
    posterior = gw.fit(model, DATA, MAPS, seed=1, sampler="laplace")
    (folder / "fit.nc").write_bytes(posterior.to_netcdf())
    return gw.load_posterior(folder / "fit.nc")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("scenewalk2023", DIVISIVE),
        ("scenewalk2015_momentum", {"timing": "centered"}),
        ("startmap", {}),
        ("center_bias", {"timing": "constant"}),
        ("scenewalk_plus", {"off": ["momentum"]}),
    ],
)
def test_a_stored_fits_model_scores_and_simulates_as_the_fitted_one(tmp_path, name, changes):
    model = gw.model(name, **changes).prepare(DATA, MAPS)
    posterior = stored(model, tmp_path)
    values = posterior.draws[:1]
    expected = model.score(UNSEEN, MAPS, values.assign(**posterior.fixed))
    pd.testing.assert_frame_equal(posterior.model.score(UNSEEN, MAPS, values), expected)
    own, given = (
        each.simulate(UNSEEN, MAPS, posterior, seed=1) for each in (posterior.model, gw.model(name, **changes))
    )
    pd.testing.assert_frame_equal(own.table, given.table)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_named_model_comes_back_from_both_formats(model):
    record = ModelRecord.model_validate_json(ModelRecord.of(model).model_dump_json())
    for each in rebuilt(record), rebuilt(record_of_format_1({"model": "renamed", **model.settings()})):
        assert (each.identity, each.parameters) == (model.identity, model.parameters)
        assert each.copies_first_saccade == model.copies_first_saccade
        assert each.variant(off=list(each.switches)).identity == model.variant(off=list(model.switches)).identity


@pytest.fixture(scope="module")
def posterior(tmp_path_factory):
    return stored(gw.model("scenewalk2023", **DIVISIVE), tmp_path_factory.mktemp("divisive"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inhibition": "subtractive"}, "inhibition: divisive in the fit, but subtractive here"),
        ({"start": "zero"}, "start: center in the fit, but zero here"),
        ({"noise": "floor"}, "noise: mixture in the fit"),
        ({"timing": "none"}, "the mechanisms: paper in the fit, but none here"),
        ({"fixed": {}}, "tau_pre: 0 in the fit, but 0.05 here"),
        ({"fixed": {"tau_pre": 0, "gamma": 1}}, "gamma: free in the fit, but 1 here"),
        ({"priors": {"omega_f": gw.Prior(mean=1, sd=1, low=0, high=9)}}, "omega_f: 0.1 × omega_a in the fit, but free"),
    ],
)
def test_another_variant_is_refused(posterior, changes, message):
    other = gw.model("scenewalk2023", **DIVISIVE | changes)
    for use in other.score, other.predict, other.states, lambda *given: other.simulate(*given, seed=1):
        with pytest.raises(gw.InputError, match=message):
            use(DATA, MAPS, posterior)


def test_another_name_or_prior_changes_no_likelihood_and_is_no_other_variant(posterior):
    other = posterior.model.variant("renamed", priors={"gamma": gw.Prior(mean=2, sd=1, low=0, high=5)})
    assert other.score(DATA, MAPS, posterior).equals(posterior.model.score(DATA, MAPS, posterior))


def pulling(strength):
    @gw.factor(k=gw.Prior(mean=0, sd=1, low=-5, high=5))
    def pull(target, step, p):
        return np.exp(strength * p.k * target.cos_direction)

    return gw.model("density", mechanisms=[pull])


def test_a_users_mechanism_is_found_by_its_code_and_values_and_is_never_run_from_the_file(tmp_path):
    weak, strong = pulling(0.1), pulling(3.0)
    posterior = stored(weak, tmp_path)
    assert posterior.model.score(DATA, MAPS, posterior).equals(weak.score(DATA, MAPS, posterior))
    with pytest.raises(gw.InputError, match="'pull' has other code or values"):
        strong.score(DATA, MAPS, posterior)

    code = (
        "import sys, gazewalk as gw; model = gw.load_posterior(sys.argv[1]).model;"
        "print(model.parameter_table().to_csv()); model.factors[0].compiled(is_timer=False)"
    )
    elsewhere = subprocess.run([sys.executable, "-c", code, tmp_path / "fit.nc"], capture_output=True, text=True)
    assert pd.read_csv(io.StringIO(elsewhere.stdout))["parameter"].tolist() == ["k"]
    assert "needs your mechanism 'pull'" in elsewhere.stderr
