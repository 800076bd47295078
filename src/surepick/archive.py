"""The model file: a zip of NumPy arrays and one JSON manifest. Nothing in it is ever executed."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surepick.confidence.bins import Bins
from surepick.confidence.calibration import Calibration
from surepick.data.catalogue import DETAILS, Catalogue
from surepick.data.ids import Ids
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.data.scale import Scale
from surepick.data.writing import replacing
from surepick.forecasting import Forecaster, Items, Times
from surepick.messages import SurepickError
from surepick.models import registry
from surepick.models.pick import Picks
from surepick.models.protocol import BuiltIn, Model, able, name_of
from surepick.snapshot import Snapshot

FORMAT_VERSION = 1
_MANIFEST = "surepick.json"
_ARRAY = "$array"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError),
)


def is_model_file(path: str | Path) -> bool:
    """Whether a file begins like one of ours, even if it is cut short."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(30 + len(_MANIFEST))[30:] == _MANIFEST.encode()


def save(snapshot: Snapshot, path: str | Path) -> None:
    arrays: list[np.ndarray[Any, Any]] = []

    def encoded(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {_ARRAY: len(arrays) - 1}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        raise SurepickError(f"A model's state holds arrays and JSON values, not {type(value)}.")

    manifest = json.dumps({"format": FORMAT_VERSION, **_contents(snapshot)}, default=encoded)
    with replacing(path) as aside, zipfile.ZipFile(aside, "w") as file:
        file.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for number, array in enumerate(arrays):
            with file.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | Path, model: Model | None = None) -> Snapshot:
    path = Path(path).expanduser()
    if not path.is_file():
        raise SurepickError(f"There is no model file {path}. Make one with `surepick fit`.")
    try:
        with zipfile.ZipFile(path) as file:
            text = file.read(_MANIFEST)
            version = json.loads(text)["format"]
            if version > FORMAT_VERSION:
                raise SurepickError(
                    f"It has format {version}, from a newer Surepick; this one reads up to "
                    f"{FORMAT_VERSION}. Upgrade Surepick."
                )

            def decoded(value: dict[str, Any]) -> Any:
                if _ARRAY not in value:
                    return value
                with file.open(f"{value[_ARRAY]}.npy") as member:
                    return np.lib.format.read_array(member, allow_pickle=False)

            return _snapshot(json.loads(text, object_hook=decoded), model)
    except SurepickError as error:
        raise SurepickError(f"Cannot load {path}. {error}") from error
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, PermissionError):
            raise SurepickError(f"Cannot read {path}: permission denied.") from error
        if is_model_file(path):
            problem = "is damaged or cut short. Restore it from a copy, or fit again"
        else:
            problem = "is not a Surepick model file. Make one with `surepick fit`"
        raise SurepickError(f"{path} {problem}.") from error


def _contents(snapshot: Snapshot) -> dict[str, Any]:
    forecaster, data, catalogue = snapshot.forecaster, snapshot.data, snapshot.catalogue
    model = forecaster.model
    return {
        "model": {
            "name": name_of(model),
            "settings": model.settings if _is_ours(model) else None,
            "state": able(model, "state", "be saved").state(),
        },
        "user_ids": snapshot.user_ids.values.to_list(),
        "item_ids": snapshot.item_ids.values.to_list(),
        "details": catalogue.details.to_dict(as_series=False),
        "tag_names": catalogue.tag_names,
        "tags": catalogue.tags.packed()._asdict(),
        "available": catalogue.available,
        "scale": asdict(data.scale),
        "seed": data.seed,
        "ratings": data.by_user.packed()._asdict(),
        "seen": data.seen.packed()._asdict(),
        "withheld": snapshot.withheld and snapshot.withheld._asdict(),
        "items": asdict(forecaster.items),
        "bookmark": snapshot.bookmark,
        "last_times": np.array(forecaster.last),
        "picks": forecaster.picks and forecaster.picks.state(),
        "calibration": forecaster.calibration and forecaster.calibration.state(),
    }


def _snapshot(saved: dict[str, Any], outside: Model | None) -> Snapshot:
    user_ids, item_ids = (_ids(saved[name]) for name in ("user_ids", "item_ids"))
    tag_names, scale = tuple(saved["tag_names"]), Scale(**saved["scale"])
    tags = _rows(saved["tags"], len(tag_names))
    catalogue = Catalogue(
        pl.DataFrame(saved["details"], DETAILS), tag_names, tags, saved["available"]
    )
    ratings, seen = (_rows(saved[name], len(item_ids)) for name in ("ratings", "seen"))
    if not tags.n_rows == len(catalogue) == len(item_ids) or ratings.n_rows != seen.n_rows:
        raise ValueError("The tables disagree in size.")
    data = Interactions(ratings, seen, tags, tag_names, scale, saved["seed"])

    model = _blank_model(saved["model"]["name"], saved["model"]["settings"], outside)
    able(model, "restore", "be loaded").restore(saved["model"]["state"], data)
    picks = calibration = None
    if saved["picks"] is not None:
        picks = Picks()
        picks.restore(saved["picks"], data)
    if saved["calibration"] is not None:
        calibration = Calibration.restore(saved["calibration"], Bins.of(scale))
    population = calibration.population if calibration else None
    items, last = Items(**saved["items"]), Times(*saved["last_times"].tolist())
    forecaster = Forecaster(data, model, picks, items, population, last, calibration)
    withheld = saved["withheld"] and _rows(saved["withheld"], len(item_ids))
    return Snapshot(user_ids, item_ids, catalogue, forecaster, withheld, saved["bookmark"])


def _is_ours(model: object) -> bool:
    return isinstance(model, BuiltIn) and hasattr(model, "settings")


def _blank_model(name: str, settings: dict[str, Any] | None, outside: Model | None) -> Model:
    if settings is None:
        if outside is None:
            raise SurepickError(
                f"It holds your own model, {name!r}. In Python, pass an unfitted one: "
                "surepick.load(path, model=...)."
            )
        return registry.unfitted(outside)
    return registry.restored(name, settings)


def _ids(values: list[Any]) -> Ids:
    textual = any(isinstance(value, str) for value in values)
    return Ids.restore(pl.Series(values, dtype=pl.String if textual else pl.Int64))


def _rows(saved: dict[str, Any], n_ids: int) -> Rows:
    """Kernels do not check bounds, so a table is checked before any of them sees it."""
    table = Rows(**saved)
    length = len(table.ids)
    if not (
        np.array_equal(np.r_[0, table.stops], np.r_[table.starts, length])
        and (table.counts >= 0).all()
        and {len(table.values), len(table.times)} <= {0, length}
        and table.ids.min(initial=0) >= 0
        and table.ids.max(initial=-1) < n_ids
    ):
        raise ValueError("A table is out of bounds.")
    return table
