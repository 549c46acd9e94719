"""Set up a virtual environment in .venv, then run the tests or a civlearn command in it.

python3 run.py demo
python3 run.py setup     # only install what the tests need
python3 run.py test
python3 run.py floors    # the tests again, on the oldest dependencies that pyproject.toml allows
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
INTERPRETER = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = ENVIRONMENT / INTERPRETER
FLOORS = ENVIRONMENT / "floors"
FLOOR_TESTS = ["tests/files", "tests/graph", "tests/interface"]


def create(folder: Path) -> None:
    """With the Python in .python-version if there is one, since some peers have no build for a later."""
    version = (ROOT / ".python-version").read_text().strip()
    python = shutil.which(f"python{version}") or sys.executable
    subprocess.run([python, "-m", "venv", "--clear", folder], cwd=ROOT, check=True)


def install(extra: str) -> None:
    """Skipped if this extra was installed from the same pyproject.toml before."""
    stamp, wanted = ENVIRONMENT / f"installed{extra}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. This happens once.", file=sys.stderr)
    if not PYTHON.exists():
        create(ENVIRONMENT)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extra}"], cwd=ROOT):
        raise SystemExit("The installation failed; pip's message is above.")
    stamp.write_bytes(wanted)


def test_floors(words: list[str]) -> int:
    """Install the lowest allowed version of each dependency in an environment of its own, and test there."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    tools = [name for name in project["optional-dependencies"]["test"] if not name.startswith("civlearn")]
    create(FLOORS)
    python, pins = FLOORS / INTERPRETER, FLOORS / "lowest.txt"
    uv, lowest = [python, "-m", "uv", "--quiet", "pip"], ["--resolution=lowest-direct", "--only-binary=:all:"]
    for command in (
        [python, "-m", "pip", "install", "--quiet", "uv"],
        [*uv, "compile", "pyproject.toml", "--python", python, *lowest, "--output-file", pins],
        # The tools of the tests have no floors, so they take the newest versions that fit.
        [*uv, "install", "--python", python, "--requirement", pins, "--editable", ".", *tools],
    ):
        if subprocess.call(command, cwd=ROOT):
            raise SystemExit("The installation failed; the installer's message is above.")
    return subprocess.call([python, "-m", "pytest", "-q", *(words or FLOOR_TESTS)], cwd=ROOT)


def main(words: list[str]) -> int:
    if words[:1] == ["test"]:
        install("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", "-q", "--numprocesses=2", *words[1:]], cwd=ROOT)
    if words == ["setup"]:
        install("[test]")
        return 0
    if words[:1] == ["floors"]:
        return test_floors(words[1:])
    install("")
    return subprocess.call([PYTHON, "-m", "civlearn", *words])


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
