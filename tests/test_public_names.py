"""The project uses no private name of any library, because users get newer releases than were tested."""

import ast
import re

import pytest
from helpers import ROOT

FILES = [path for folder in ("clinfw", "benchmarks", "examples", "docs") for path in (ROOT / folder).rglob("*.py")]
# Python documents these, underscore and all.
DOCUMENTED = {"_replace", "_asdict", "_fields", "_exit"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def defined_in(tree):
    """The methods, class attributes and attributes of `self` that a file defines."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for statement in node.body:
                targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
                yield from (getattr(target, "id", getattr(target, "name", None)) for target in targets)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def private_names(tree, ours):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".") for alias in node.names]
            foreign = [path for path in paths if not path.startswith("clinfw.")]
            yield from (path for path in foreign if any(map(is_private, path.split("."))))
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in ours:
            yield node.attr
        elif isinstance(node, ast.Call | ast.Subscript):
            # By its name in a string, as in getattr(x, "_y"), import_module("x._y") and vars(x)["_y"].
            head, parts = (node.func, node.args) if isinstance(node, ast.Call) else (node.value, [node.slice])
            if re.search(r"[gs]etattr$|import_module$|__import__$|^vars\(|__dict__$|modules$", ast.unparse(head)):
                texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
                yield from (text for text in texts if any(map(is_private, text.split("."))) and text not in ours)


def test_no_private_name_of_a_library_is_used():
    trees = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in FILES}
    ours = {name for tree in trees.values() for name in defined_in(tree)}
    assert len(trees) > 100
    assert {path: names for path, tree in trees.items() if (names := list(private_names(tree, ours)))} == {}


@pytest.mark.parametrize(
    "code",
    [
        "from sklearn.tree._tree import Tree",
        "from sklearn.utils import _safe_indexing",
        "import mirp._images.generic_image",
        "estimator._predictors",
        "importlib.machinery._load = ours",
        "vars(importlib)['_bootstrap']",
        "getattr(booster, '_serialize_model')()",
        "import_module('scipy._lib')",
    ],
)
def test_each_way_to_a_private_name_is_seen(code):
    tree = ast.parse(code)
    assert list(private_names(tree, set(defined_in(tree))))
