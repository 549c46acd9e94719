"""Imports point only up the list, and the saved-model schema keeps up with the records."""

import ast
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import civlearn
from civlearn.storage.schema import RECORDS

SOURCE = Path(civlearn.__file__).parent
UTILITIES = "arrays errors interrupts phrases options deferred output progress section"
LAYERS = (
    f"{UTILITIES} io design inference nuisance neural graph effects strategies result assemble storage "
    "report plots presentation genetics api estimator datasets comparison benchmarks cli __main__"
).split()
# Parts that need the rows, which no file may hold.
UNSAVED = {"source", "fitted_rows"}


def _imports(path):
    """Every module that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _files():
    for path in SOURCE.rglob("*.py"):
        if (layer := path.relative_to(SOURCE).parts[0].removesuffix(".py")) != "__init__":
            yield path.relative_to(SOURCE), layer, list(_imports(path))


def test_imports_point_only_up_the_list():
    wrong = []
    for path, layer, imports in _files():
        for name in (name.split(".")[1] for name in imports if name.startswith("civlearn.")):
            home = civlearn._HOMES.get(name, name).split(".")[0]
            if name != "__version__" and LAYERS.index(home) > LAYERS.index(layer):
                wrong.append(f"{path} imports {name}")
    assert not wrong


def test_only_the_networks_import_jax():
    users = {layer for _, layer, imports in _files() if any(n.split(".")[0] == "jax" for n in imports)}
    assert users == {"neural"}


def test_reports_read_only_public_attributes():
    for path in (SOURCE / "report").glob("*.py"):
        read = {
            node.attr for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)
        }
        assert "parts" not in read, path.name


def test_an_ordinary_fit_imports_no_heavy_library():
    program = (
        "import sys, civlearn; data = civlearn.simulate('heterogeneous', 14_000).data\n"
        "for named in (None, 'X1'): str(civlearn.estimate(data, 'W', 'Y', instruments=named))\n"
        "print(*{'jax', 'sklearn', 'scipy.stats', 'matplotlib', 'formulaic', 'dask'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_the_schema_lists_every_field(record):
    held = {field.name for field in fields(record.kind)}
    assert held - UNSAVED <= set(record.attributes.values()) <= held
