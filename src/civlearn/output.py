"""Writing files without ever losing one."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from civlearn.errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would destroy a file."""
    taken = {Path(path).expanduser().resolve(): "an input" for path in inputs if path is not None}
    for output in outputs:
        if output is None:
            continue
        path = Path(output).expanduser().resolve()
        try:
            _check_output(path, taken)
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror or error}.") from error
        taken[path] = "another output"


def _check_output(path: Path, taken: dict[Path, str]) -> None:
    for other, role in taken.items():
        if path == other or (path.exists() and other.exists() and path.samefile(other)):
            raise OSError(f"that would overwrite {role}")
    if path.exists() and not path.is_file():
        raise OSError("it is not a regular file")
    if not path.parent.is_dir():
        raise OSError(f"the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise OSError("permission denied")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path that replaces `path` only if the block finishes."""
    check_outputs([path])
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):  # A disk that refused the file may refuse this too.
            temporary.unlink()
