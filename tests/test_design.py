"""Rules of the design that the import contracts cannot state."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import decisionnet as dn

SOURCE = Path(dn.__file__).parent
# These only look at a result that is already there.
READERS = {"why_stopped", "has_a_chart_of_rules"}


def modules(folder=""):
    return {
        path: ast.parse(path.read_text(encoding="utf-8"))
        for path in (SOURCE / folder).rglob("*.py")
    }


def test_views_import_results_and_never_the_questions_that_make_them():
    imported = [
        (node.module, alias.name)
        for tree in modules("views").values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("decisionnet.questions")
        for alias in node.names
    ]
    assert imported
    functions = {
        name for home, name in imported if inspect.isfunction(getattr(import_module(home), name))
    }
    assert functions == READERS


def test_only_the_front_doors_and_other_libraries_import_by_a_string():
    found = {
        path.relative_to(SOURCE).as_posix()
        for path, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module")
    }
    assert found <= {
        "__init__.py",
        "budget.py",
        "cli/main.py",
        "formats/extras.py",
        "formats/files.py",
    }


@pytest.mark.parametrize("name", dn.__all__)
def test_every_public_name_has_a_full_docstring(name):
    public = getattr(dn, name)
    lines = inspect.getdoc(public).splitlines()
    assert "Examples" in lines
    if inspect.isfunction(public):
        described = {word for line in lines if line[:1] != " " for word in line.split(", ")}
        assert described >= {"Returns", *inspect.signature(public).parameters}
