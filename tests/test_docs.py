"""Every example in the README and the docs is run, in the order of its page.

A `yaml` or `csv` block whose first line is `# NAME` is saved under that name. `pycon` blocks are
doctests. In a `console` block each command must print what follows it, where `...` is any text.
"""

import ast
import doctest
import re
import shlex
from pathlib import Path

import pytest

import decisionnet as dn

from support import command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, body in BLOCK.findall(text):
        if named := re.match(rf"# (\S+\.{language})\n", body):
            Path(named[1]).write_text(body, encoding="utf-8")
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "console":
            for example in re.split(r"^\$ decisionnet ", body, flags=re.MULTILINE)[1:]:
                line, _, expected = example.partition("\n")
                done = command(*shlex.split(line))
                printed = done.stdout + done.stderr
                assert "Traceback" not in printed
                assert doctest.OutputChecker().check_output(expected, printed, FLAGS), printed
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_public_name_is_known_to_type_checkers_and_is_in_the_manual():
    stub = ast.parse(Path(dn.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom)]
    homes = {each.name: line.module for line in imports for each in line.names}
    assert homes == {name: getattr(dn, name).__module__ for name in dn.__all__}
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in dn.__all__ if not re.search(rf"`(dn\.)?{name}\b", manual)] == []


def test_every_module_that_the_methods_name_is_there():
    source = Path(dn.__file__).parent
    text = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    paths = re.findall(r"`((?!tests)[\w/]+(?:\.py|/))`", text)
    assert len(paths) > 40
    assert [path for path in paths if not (source / path).exists()] == []
