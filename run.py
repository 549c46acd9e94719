"""Set up a virtual environment in .venv, then run the tests or a civlearn command in it.

python3 run.py demo
python3 run.py test
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extra: str) -> None:
    """Skipped if this extra was installed from the same pyproject.toml before."""
    stamp, wanted = ENVIRONMENT / f"installed{extra}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. This happens once.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extra}"], cwd=ROOT):
        raise SystemExit("The installation failed; pip's message is above.")
    stamp.write_bytes(wanted)


def main(words: list[str]) -> int:
    if words[:1] == ["test"]:
        install("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", "-q", "--numprocesses=2", *words[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "civlearn", *words])


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
