"""Leave-one-out errors on real ratings, against those of an independent implementation."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import surepick
from benchmarks import sets

# MAE and RMSE on ml-100k, then on ml-1m.
REFERENCE = {
    "mbr:delta=0.3": (0.7387, 0.9413, 0.7086, 0.9012),
    "vmbr-i:delta=0.3,alpha=0.1": (0.7389, 0.9424, 0.7084, 0.9014),
    "vmbr-u:delta=0.3,alpha=0.1": (0.7673, 0.9748, 0.7337, 0.9269),
    "wmbr-i:delta=0.5,sigma=0.5": (0.7379, 0.9379, 0.7091, 0.9000),
    "wmbr-u:delta=0.5,sigma=0.5": (0.7650, 0.9682, 0.7344, 0.9257),
    "wvmbr-i:delta=0.5,alpha=0.1,sigma=0.5": (0.7377, 0.9380, 0.7085, 0.8995),
    "wvmbr-u:delta=0.5,alpha=0.1,sigma=0.5": (0.7643, 0.9681, 0.7335, 0.9251),
    "evmbr:delta=0.3,alpha=0.1": (0.7423, 0.9401, 0.7131, 0.9021),
    "ewvmbr:delta=0.5,alpha=0.1,sigma=0.5": (0.7417, 0.9382, 0.7136, 0.9018),
    "slope-one": (0.7354, 0.9337),
}
whole = cache(sets.whole)


@pytest.mark.parametrize("spec", [spec for spec in REFERENCE if "mbr" in spec])
def test_ml_1m_through_python(shared, spec):
    found = surepick.evaluate(whole("ml-1m"), [spec], split="loo").select("mae", "rmse").row(0)
    assert found == pytest.approx(REFERENCE[spec][2:], abs=0.0005)


def test_ml_100k_through_the_command(shared):
    command = [
        Path(sys.executable).with_name("surepick"),
        "evaluate",
        shared / "data/ml-100k/u.data",
    ]
    command += ["--split", "loo", "--format", "json", *(f"--model={spec}" for spec in REFERENCE)]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for row, expected in zip(rows, REFERENCE.values(), strict=True):
        assert (row["mae"], row["rmse"]) == pytest.approx(expected[:2], abs=0.0005), row["model"]


def test_the_defaults_are_the_reference_settings(shared):
    names = [spec.partition(":")[0] for spec in REFERENCE]
    rows = surepick.evaluate(whole("ml-100k"), names, split="loo").select("mae", "rmse").rows()
    assert rows == [pytest.approx(errors[:2], abs=0.0005) for errors in REFERENCE.values()]
