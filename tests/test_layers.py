"""Each layer imports only from those below it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "surepick"

# From the floor up. Modules in one layer may use each other, but not in a circle.
LAYERS = [
    "messages arrays frames kernels lanes heap cluster",
    "data",
    "models",
    "confidence",
    "forecasting ranking",
    "holdout trial training",
    "snapshot filters listing results explaining browsing holdings",
    "archive",
    "recommender",
    "evaluation",
    "__init__",
    "service",
    "cli __main__",
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer.split()}


def parts_imported(code, package):
    """The top-level parts of Surepick that `code` imports anywhere, also inside functions."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            start = [*start, *filter(None, (node.module or "").split("."))]
            names = [[*start, alias.name] for alias in node.names]
        else:
            continue
        for top, part, *_ in ([*name, "__init__"] for name in names):
            if top == "surepick":
                is_module = (SOURCE / part).is_dir() or (SOURCE / f"{part}.py").exists()
                yield part if is_module else "__init__"


@pytest.fixture(scope="module")
def uses():
    found = {}
    for file in SOURCE.rglob("*.py"):
        path = file.relative_to(SOURCE).with_suffix("").parts
        imported = parts_imported(file.read_text("utf-8"), ["surepick", *path[:-1]])
        found.setdefault(path[0], set()).update(set(imported) - {path[0]})
    return found


def test_every_way_to_import_is_noticed():
    code = """
import os, surepick.archive
from surepick import fit, ranking
from . import rows
def later():
    from ..cli.app import app
"""
    found = set(parts_imported(code, ["surepick", "data"]))
    assert found == {"archive", "__init__", "ranking", "data", "cli"}


def test_every_part_has_a_layer(uses):
    assert set(uses) == set(HEIGHT)


def test_imports_go_only_downward(uses):
    pairs = [(part, used) for part in uses for used in uses[part]]
    assert [(part, used) for part, used in pairs if HEIGHT[used] > HEIGHT[part]] == []
    TopologicalSorter(uses).prepare()


def test_confidence_knows_no_model(uses):
    assert "models" not in uses["confidence"]
