"""Kernel estimates with a prior, and fine-tuning, on maps whose truth is known."""

import numpy as np
import pytest
from builders import blob_map, random_table, read
from scipy import ndimage

import gazewalk as gw
from gazewalk.density.saliency_calibration import LearnedCalibration, RawMap, calibrated, most_likely
from gazewalk.density.storing import restored
from gazewalk.output.archive import archived, unarchived


def maps_of(rng):
    return {image: blob_map(rng, 32) for image in range(1, 9)}


def viewed(truth, rng, subjects=6):
    template = read(random_table(rng, subjects=subjects, images=8, fixations=12))
    return gw.model("density").simulate(template, gw.densities_from_arrays(truth, grid=32), seed=rng)


def test_a_prior_counts_for_as_much_as_it_deserves():
    rng = np.random.default_rng(1)
    truth, wrong = maps_of(rng), maps_of(rng)
    data, half = viewed(truth, rng), {image: truth[image] + wrong[image] for image in truth}
    joined = [
        gw.estimate_densities(data, prior=gw.densities_from_arrays(each), grid=32) for each in (wrong, half, truth)
    ]
    alone, *errors = (
        np.mean([abs(each.map(image=image, subject=1) - truth[image]).sum() for image in truth])
        for each in (gw.estimate_densities(data, grid=32), *joined)
    )
    assert joined[0].prior_weight / (joined[0].prior_weight + 55) < 0.2
    assert errors[2] < errors[1] < errors[0] < 1.1 * alone
    assert errors[2] < 0.4 * alone


def test_an_image_with_one_observer_takes_the_prior_and_no_fixation_enters_its_own_map():
    rng = np.random.default_rng(2)
    table, prior = viewed(maps_of(rng), rng).export(), gw.densities_from_arrays(maps_of(rng), grid=32)
    table = table.query("image != '8' or subject == '1'")
    is_test = (table["subject"] == "2") & (table["image"] == "3")
    before, after = (
        gw.estimate_densities(read(each), training=read(table[~is_test]), prior=prior, grid=32)
        for each in (table, table.assign(x=table["x"].mask(is_test, table["x"] / 2)))
    )
    np.testing.assert_array_equal(before.map(image=8, subject=1), prior.map(image=8))
    np.testing.assert_array_equal(before.map(image=3, subject=2), after.map(image=3, subject=2))
    assert not np.array_equal(before.map(image=3, subject=1), after.map(image=3, subject=1))
    data = read(table)
    assert restored(unarchived(archived(before.stored(data)))).fingerprint(data) == before.fingerprint(data)

    lonely = data.select(subject=1)
    assert gw.estimate_densities(lonely, prior=prior, grid=32).fingerprint(lonely) == prior.fingerprint(lonely)
    with pytest.raises(gw.InputError, match="The prior depends on subject"):
        gw.estimate_densities(data, prior=before)


@pytest.mark.parametrize("weight", [0, 0.8])
def test_fine_tuning_finds_a_feature_that_draws_the_eyes_and_invents_none(weight):
    rng = np.random.default_rng(3)
    features = ndimage.gaussian_filter(rng.normal(size=(12, 6, 32, 32)), (0, 0, 2, 2))
    raws = [RawMap.from_nodes(blob_map(rng, 48), 1.5, each / each.std()) for each in features]
    truth = LearnedCalibration(0.02, 1, 5, 5, tuning=(weight, 0, 0, 0, 0, 0))
    maps = [calibrated(raw, truth, 64).astype(float) for raw in raws]
    counts = [rng.multinomial(300, each.ravel() / each.sum()).reshape(64, 64) for each in maps]
    np.testing.assert_allclose(most_likely(raws, counts).tuning, truth.tuning, atol=0.16)
