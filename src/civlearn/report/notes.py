"""Notes counted by kind, so that forty columns with the same fault take one sentence."""

import re
from collections.abc import Sequence

_NAME = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")  # as `repr` writes it
_COUNT = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*) ([a-z]+?)s?\b")  # such as "1,200 rows"
_FEWEST_MERGED = 3
_NAMED_LOSSES, _NAMED_OTHERS = 24, 5


def is_loss(note: str) -> bool:
    """Whether rows or columns were lost."""
    return note.startswith(("Left out", "Dropped"))


def by_kind(notes: Sequence[str]) -> list[str]:
    """Losses first. Notes that differ only in their names and counts become one."""
    kinds: dict[str, list[str]] = {}
    for note in sorted(notes, key=lambda note: not is_loss(note)):
        kinds.setdefault(_COUNT.sub(r"# \2", _NAME.sub("@", note)), []).append(note)
    return [
        note
        for kind, alike in kinds.items()
        for note in ([_merged(alike)] if len(alike) >= _FEWEST_MERGED and "@" in kind else alike)
    ]


def _merged(alike: list[str]) -> str:
    most = _NAMED_LOSSES if is_loss(alike[0]) else _NAMED_OTHERS
    names = [_NAME.findall(note)[0] for note in alike]
    counts = [_COUNT.search(_NAME.sub("", note)) for note in alike]
    if alike[0].startswith("Dropped") and counts[0]:
        # Each lost row is in one note only, so the counts add up.
        sizes = [int(count[1].replace(",", "")) for count in counts if count]
        each = [f"{name} ({size:,})" for size, name in sorted(zip(sizes, names, strict=True), reverse=True)]
        total = _COUNT.sub(rf"{sum(sizes):,} \2s", alike[0], count=1)
        return _NAME.sub(lambda _: _listed(each, most), total, count=1)
    if alike[0].startswith("Left out") and len({_NAME.sub("", note, count=1) for note in alike}) == 1:
        return _NAME.sub(lambda _: f"each of {_listed(names, most)}", alike[0], count=1)
    each = [f"{name} ({count[1]})" if count else name for name, count in zip(names, counts, strict=True)]
    return f"{alike[0]} Likewise {_listed(each[1:], most)}."


def _listed(items: list[str], most: int) -> str:
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more:,} more" if more > 0 else "")
