"""The manual's examples run, and every public name explains itself."""

import doctest
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import civlearn
from civlearn.cli import main

ROOT = Path(__file__).parents[1]
SOURCE = Path(civlearn.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example that needs the reader's own files, or a network, follows this comment.
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^civlearn (?!benchmark)(.*)", re.MULTILINE)
WITH_EXAMPLES = [
    ".".join(("civlearn", *path.relative_to(SOURCE).with_suffix("").parts)).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def _examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        (kind, text)
        for skipped, kind, text in blocks
        if not skipped and (kind == "python" or COMMAND.search(text))
    ]


@pytest.mark.filterwarnings("ignore::civlearn.NotIdentifiedWarning")
@pytest.mark.parametrize("page", list(filter(_examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, text in _examples(page):
        if kind == "python":
            exec(compile(text, page.name, "exec"), names)
        for line in COMMAND.findall(text.replace("\\\n", " ")) if kind == "sh" else ():
            assert main(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert outcome.attempted and not outcome.failed


def _public():
    for name in civlearn.__all__:
        value = getattr(civlearn, name)
        members = getattr(value, "__all__", None) if inspect.ismodule(value) else None
        yield from ((f"{name}.{one}", getattr(value, one)) for one in members) if members else [(name, value)]


@pytest.mark.parametrize(("name", "value"), [pair for pair in _public() if callable(pair[1])])
def test_every_public_name_has_a_docstring_that_names_its_arguments(name, value):
    text = inspect.getdoc(value) or ""
    assert len(text) > 20 and not text.startswith(f"{value.__name__}(")
    if inspect.isfunction(value):
        assert ">>> " in text
        assert [one for one in inspect.signature(value).parameters if f"{one}:" not in text] == []
    for member, held in inspect.getmembers(value) if inspect.isclass(value) else ():
        if not member.startswith("_") and (inspect.isfunction(held) or isinstance(held, property)):
            assert inspect.getdoc(held), f"{name}.{member}"
