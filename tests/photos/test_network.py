"""The pretrained network: what it adds to the filter, and what happens without it."""

import json
import logging

import numpy as np
import pytest
from prometheus_client import REGISTRY
from safetensors.numpy import save_file

from hazegrid.cli.photos import photos
from hazegrid.photo.examination import examine
from hazegrid.pipeline.features import network as installed
from hazegrid.pipeline.features import photos as service
from tests.photos.pictures import encoded, hazed, index, needs_photos, pixels
from tests.support.cities import BETWEEN, at, town
from tests.support.photos import CAMERAS, post
from tests.support.pipeline import Pipeline

PINEAPPLE = 953  # its number in ImageNet


@pytest.fixture
def holder(monkeypatch):
    fresh = installed.InstalledNetwork()
    for module in (installed, service):
        monkeypatch.setattr(module, "NETWORK", fresh)
    return fresh


@needs_photos
def test_the_network_names_what_it_sees(network):
    (row,) = (each for each in index("unusable") if "pineapple" in each["file"])
    classes = network.describe(pixels(row["path"])).classes
    assert (classes.argmax(), classes.max() > 0.9) == (PINEAPPLE, True)


@needs_photos
@pytest.mark.parametrize("kind", ["indoor", "close-up"])
def test_rooms_and_objects_are_refused_as_such(network, kind):
    paths = [row["path"] for row in index("unusable") if row["category"] == kind]
    codes = [examine(path.read_bytes(), network).refusal.code for path in paths]
    assert codes.count({"indoor": "indoors"}.get(kind, kind)) >= len(codes) - 2


@needs_photos
def test_skylines_pass_in_severe_smog(network):
    rows = [row for row in index("india-nepal")[::24] if row["site"] != "Mumbai"]
    for rgb in (pixels(row["path"]) for row in rows + index("milan")[::100]):
        assert examine(encoded(hazed(rgb, 0.05, receding=True)), network).refusal is None


def test_a_network_in_a_folder_adds_features_that_carry_its_version(
    weights, holder, tmp_path, monkeypatch, capsys
):
    (tmp_path / "a.jpg").write_bytes(data := CAMERAS[0].photo(50, 50, 0))
    monkeypatch.setenv("HAZEGRID_PHOTO_NETWORK", str(weights.parent))
    photos([str(tmp_path / "a.jpg")])
    line = json.loads(capsys.readouterr().out)
    assert (line["accepted"], len(line["features"])) == (True, 30 + 64)
    assert line["extractor"] == holder.get().version

    pipeline = Pipeline(tmp_path / "store", town(), at(-8))
    post(pipeline, data, time=at(-8), **BETWEEN)
    stored = pipeline.crowd().history.photos
    assert stored.learned[0] == pytest.approx([*line["features"].values()][30:], abs=0.01)
    assert stored.extractor[0] > 0


@pytest.mark.parametrize("content", [None, b"not weights", "another network"])
def test_without_a_usable_network_photos_carry_on_and_the_operator_is_told(
    holder, tmp_path, caplog, content
):
    if isinstance(content, bytes):
        (tmp_path / "model.safetensors").write_bytes(content)
    elif content:
        save_file({"fc.weight": np.zeros((2, 2), np.float32)}, tmp_path / "model.safetensors")
    with caplog.at_level(logging.WARNING):
        holder.install(str(tmp_path))
        pipeline = Pipeline(tmp_path / "store", town(), at(-8))
        for number in range(2):
            verdict = post(
                pipeline, CAMERAS[0].photo(50 + 99 * number, 50, number), time=at(-8), **BETWEEN
            )
            assert verdict.code == "no-photo-model"
    (told,) = caplog.messages
    assert str(tmp_path) in told
    assert "HAZEGRID_PHOTO_NETWORK" in told
    assert REGISTRY.get_sample_value("hazegrid_photo_network_missing") == 1
