"""A picture's learned raw map. It is cached on disk by the picture's content, and PyTorch loads only for a new one."""

import hashlib
import math
import tempfile
import zipfile
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from gazewalk.arrays import fingerprint
from gazewalk.data.pictures import open_picture
from gazewalk.data.stimulus_folder import colours_of
from gazewalk.density.saliency_calibration import LearnedCalibration, RawMap
from gazewalk.errors import InputError, missing_extra

READOUT = Path(__file__).with_name("readout.npz")
# About as many cover a picture of any size and shape. Two views' errors partly cancel, so they beat one larger view.
_PATCHES, _MIRRORED_PATCHES = 800, 350
_VERSION = 1  # raise it with any change to how a picture is prepared for the backbone


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(READOUT, allow_pickle=False) as stored:
        return dict(stored)


def shipped_calibration() -> LearnedCalibration:
    return LearnedCalibration(*_weights()["calibration"].tolist())


@cache
def _networks(folder: Path | None) -> tuple[Any, Any]:
    from gazewalk.density.learned.backbone import DOWNLOAD, checksum, load_backbone
    from gazewalk.density.learned.readout import Readout

    backbone = load_backbone(folder)
    if not math.isclose(checksum(backbone), _weights()["backbone_checksum"], rel_tol=1e-5):
        raise InputError(f"{folder} holds other weights than the readout was trained on. Fill it with: {DOWNLOAD}")
    return backbone, Readout.of(_weights())


def _computed(path: Path, folder: Path | None) -> dict[str, np.ndarray]:
    picture = open_picture(path)
    if not is_installed():
        raise missing_extra("The learned saliency", "learned")
    from gazewalk.density.learned.backbone import patch_features

    backbone, readout = _networks(folder)
    colours = colours_of(picture)
    features, mirrored = (
        patch_features(backbone, colours, _PATCHES)[None],
        patch_features(backbone, colours[:, ::-1], _MIRRORED_PATCHES)[None],
    )
    return {
        "values": (_PATCHES * readout(features) + _MIRRORED_PATCHES * readout(mirrored).flip(2))[0].numpy(),
        "components": readout.components(features)[0].half().numpy(),
        "aspect": np.array(picture.width / picture.height),
    }


@cache
def _cache_name() -> str:
    return fingerprint(_VERSION, *_weights().values())[:12]


def _cached(path: Path, folder: Path | None) -> dict[str, np.ndarray]:
    with path.open("rb") as picture:
        content = hashlib.file_digest(picture, "sha256").hexdigest()
    place = platformdirs.user_cache_path("gazewalk") / "learned" / _cache_name() / f"{content}.npz"
    with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile), place.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))
    found = _computed(path, folder)
    with suppress(OSError):  # a home folder may be read-only
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=place.parent, delete=False) as partial:
            np.savez(partial, **found)  # type: ignore[arg-type]
        Path(partial.name).replace(place)
    return found


def learned_raw_map(path: Path, backbone: Path | None, with_features: bool) -> RawMap:
    found = _cached(path, backbone)
    return RawMap.from_nodes(found["values"], float(found["aspect"]), found["components"] if with_features else None)
