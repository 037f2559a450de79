"""The learned saliency with its real backbone, which Hugging Face supplies once."""

import shutil

import numpy as np
import pandas as pd
import pytest
from builders import STUDY, invoke, read
from PIL import Image

import gazewalk as gw
from gazewalk.density import raw_maps
from gazewalk.density.learned import maps as learned

pytestmark = pytest.mark.skipif(not learned.is_installed(), reason='needs the extra "learned"')
IMAGES = range(1001, 1007)
PIXELS = STUDY.replace('"deg"', '"px"') + 'size_px = [800, 600]\nfolder = "stimuli"\n'


@pytest.fixture(scope="module")
def osie(shared, tmp_path_factory):
    """A folder with a few pictures and their fixations, and a cache of its own."""
    (folder := tmp_path_factory.mktemp("osie")).joinpath("stimuli").mkdir()
    for image in IMAGES:
        shutil.copy(shared / f"data/osie/stimuli/{image}.jpg", folder / "stimuli")
    table = pd.read_csv(shared / "data/osie/fixations.csv")
    table[table["image"].isin(IMAGES)].to_csv(folder / "fixations.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learned.platformdirs, "user_cache_path", lambda _: folder / "cache")
        yield folder


def bits(data, maps):
    return np.log2(maps.at_fixations(data)[data.position_scored] * maps.cells**2).mean()


def test_in_a_study_it_rivals_other_observers_and_improves_on_them_as_a_prior(osie):
    densities = """[densities]
    graph = { source = "image" }
    deep = { source = "learned" }
    tuned = { source = "learned", fine_tune = true }
    others = { source = "fixations" }
    both = { source = "fixations", prior = "learned" }
    """
    (osie / "study.toml").write_text(PIXELS + densities)
    study = gw.load_study(osie / "study.toml")
    gain = {name: bits(study.data, study.densities(name)) for name in study.density_names}
    assert min(gain["deep"], gain["tuned"]) > max(gain["graph"] + 0.8, gain["others"] - 0.3)
    assert gain["both"] > max(gain["others"], gain["deep"])
    assert "counted for" in study.density_settings["both"].described(study.densities("both"))


def test_predict_takes_a_folder_and_its_heat_maps_find_the_fixations(osie):
    (two := osie / "two").mkdir()
    for image in IMAGES[:2]:
        shutil.copy(osie / f"stimuli/{image}.jpg", two)
    said = invoke("predict", two, "--observers", 100, "--out", osie / "out").output
    assert "scenewalk_plus, as fitted to the observers of the OSIE data, and the learned saliency" in said
    data = read(osie / "fixations.csv", position_unit="px", size_px=(800, 600)).select(image=IMAGES[:2])
    heat, saliency = (bits(data, gw.read_densities(osie / "out" / name)) for name in ("heat", "maps"))
    assert heat > saliency - 0.3


def test_a_grey_upright_part_of_a_picture_keeps_its_most_salient_place(osie):
    whole = gw.image_saliency(osie / "stimuli/1001.jpg", method="learned")
    y, x = (np.array(np.unravel_index(whole.argmax(), whole.shape)) + 0.5) / 128 * (600, 800)
    left = int(np.clip(x - 100, 0, 500))
    Image.open(osie / "stimuli/1001.jpg").convert("L").crop((left, 0, left + 300, 600)).save(osie / "part.png")
    part = gw.image_saliency(osie / "part.png", method="learned")
    assert part[int(y / 600 * 128), int((x - left) / 300 * 128)] > np.quantile(part, 0.97)


def test_the_cache_goes_by_content_and_survives_damage(osie, monkeypatch):
    first, computed, real = gw.image_saliency(osie / "stimuli/1002.jpg", method="learned"), [], learned._computed
    monkeypatch.setattr(learned, "_computed", lambda *given: computed.append(given) or real(*given))
    shutil.copy(osie / "stimuli/1002.jpg", osie / "renamed.jpg")
    np.testing.assert_array_equal(gw.image_saliency(osie / "renamed.jpg", method="learned"), first)
    assert not computed
    for file in (osie / "cache").rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:5000])
    raw_maps._raw_map.cache_clear()
    np.testing.assert_allclose(gw.image_saliency(osie / "renamed.jpg", method="learned"), first, rtol=1e-3)
    assert len(computed) == 1


def test_a_backbone_from_a_folder_must_be_the_right_one(osie, tmp_path):
    from gazewalk.density.learned.backbone import load_backbone

    Image.new("RGB", (40, 30), "red").save(tmp_path / "new.png")
    with pytest.raises(gw.InputError, match="Fill it with: hf download facebook/dinov2-small --revision"):
        gw.image_saliency(tmp_path / "new.png", method="learned", backbone=tmp_path)
    weights = load_backbone(None).state_dict()
    load_backbone(None).save_pretrained(
        tmp_path / "other", state_dict={name: 1.01 * each for name, each in weights.items()}
    )
    with pytest.raises(gw.InputError, match="holds other weights"):
        gw.image_saliency(tmp_path / "new.png", method="learned", backbone=tmp_path / "other")
    load_backbone(None).save_pretrained(tmp_path / "same")
    assert gw.image_saliency(tmp_path / "new.png", method="learned", backbone=tmp_path / "same").sum() == pytest.approx(
        1
    )
