import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick import SurepickError
from surepick.data.synthetic import synthetic_ratings


@pytest.fixture(scope="module")
def rec():
    return surepick.fit(synthetic_ratings(2000, 80, 60), "mbr")


@pytest.fixture
def path(rec, tmp_path):
    rec.save(tmp_path / "model.surepick")
    return tmp_path / "model.surepick"


def rewrite(path, change):
    """Let `change` edit the manifest and the members, and keep the zip itself valid."""
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    manifest = json.loads(members["surepick.json"])
    change(manifest, members)
    members["surepick.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(SurepickError, match="damaged or cut short"):
        surepick.load(path)


def test_a_flipped_bit_is_refused_or_harmless(rec, path):
    content, expected, refused = path.read_bytes(), rec.recommend_all(), 0
    for at in np.random.default_rng(0).integers(len(content), size=40):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            assert surepick.load(path).recommend_all().equals(expected)
        except SurepickError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("content", [b"", b"user,item,rating\n1,2,3\n", npy(np.zeros(3))])
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(SurepickError, match="not a Surepick model file"):
        surepick.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda manifest, _: manifest.update(format=99))
    with pytest.raises(SurepickError, match=r"format 99.*Upgrade"):
        surepick.load(path)


def test_a_name_in_the_file_is_never_imported(path):
    rewrite(path, lambda manifest, _: manifest["model"].update(name="json:loads"))
    with pytest.raises(SurepickError, match="There is no model"):
        surepick.load(path)


def test_a_path_in_the_file_is_never_opened(path):
    model = {"name": "fuzzy", "settings": {"rules": "rules.fcl"}}
    rewrite(path, lambda manifest, _: manifest["model"].update(model))
    with pytest.raises(SurepickError, match="never opened"):
        surepick.load(path)


@pytest.mark.parametrize("kind", [object, np.int32])
def test_pickles_and_wild_indices_are_refused(path, kind):
    def change(manifest, members):
        name = f"{manifest['ratings']['ids']['$array']}.npy"
        members[name] = npy((np.load(io.BytesIO(members[name])) + 10**6).astype(kind))

    rewrite(path, change)
    with pytest.raises(SurepickError, match="damaged"):
        surepick.load(path)


def test_an_interrupted_save_leaves_the_old_file(rec, path, monkeypatch):
    before = path.read_bytes()

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rec.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_stored_file_of_format_1_still_gives_its_answers():
    """Never make this file again: it stands for the ones that users hold."""
    stored = Path(__file__).parent / "stored" / "format-1.surepick"
    listed = surepick.load(stored).recommend([1, 2, "ada"], n=3)
    assert_frame_equal(listed, pl.read_json(stored.with_suffix(".json")), rel_tol=1e-4)
