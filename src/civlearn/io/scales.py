"""Whether labelled codes are the steps of one scale, or answers mixed with codes that are something else."""

import re
from collections.abc import Mapping
from itertools import permutations
from typing import Any

import pandas as pd

from civlearn.io.cells import cell_text
from civlearn.io.words import bare_words

_YES, _NO = "yes|ja|oui|s[ií]|sim", "no|nein|non|não|nee|nej"
_SAYS_YES = re.compile(rf"({_YES})( .*)?|.* yes")
_SAYS_NO = re.compile(rf"({_NO})|no (not|never|i|none|[a-z]+ not)( .*)?|.* no")
_NEGATING = re.compile(r"(no|non|not|never|did not|does not|un|in|dis) ?")
_CONTROL, _TREATED = re.compile("(control|placebo)( group| arm)?"), re.compile("treat|interv|active|experim")
_BOUND = re.compile(r"\d|\b(top|bottom|more|less|over|under|above|below|loss)")  # it gives an amount
# No answer beside a yes and a no, although each can be an answer to another question.
_NEITHER = re.compile(
    r"(not |un)(sure|certain|clear|determined|specified|interviewed|contacted|able).*|declined?|no contact"
    r"|(.* )?(proxy|unknown|non ?interview|missing|refused|don t know|do not know)( .*)?|blank"
    r"|keine angabe|k a|wei(ss|ß) nicht|verweigert|trifft nicht zu|ne sait pas|nsp|refus|no sabe.*|ns nc"
    r"|não sabe.*|weet niet"
)
_RESERVED = re.compile(r"9*[789]|9+[56]|77+|88+")  # where surveys keep their codes for no answer
_LONGEST_SCALE = 30


def off_the_scale(codes: Mapping[str, float]) -> list[str]:
    """The labels that are no step of the scale which the others make. `codes` holds each label's number."""
    labels = sorted(codes, key=codes.__getitem__)
    apart = _set_apart(codes)
    rest = [label for label in labels if label not in apart]
    return apart + beside_two_answers(rest)


def beside_two_answers(labels: list[str]) -> list[str]:
    """Of labels in the order of their codes, those beside a yes and a no, or a level and its negation."""
    texts = [bare_words(label) for label in labels]
    yes = [place for place, text in enumerate(texts) if _SAYS_YES.fullmatch(text)]
    no = [place for place, text in enumerate(texts) if _SAYS_NO.fullmatch(text)]
    if yes and no:
        # "Maybe" is a step from no up to yes. Where the codes fall towards yes, the sign is in doubt.
        steps = range(no[0], yes[-1] + 1) if no[0] < yes[0] else ()
        return [label for place, label in enumerate(labels) if place not in (*yes, *no, *steps)]
    for (one, text), (other, opposite) in permutations(enumerate(texts[:20]), 2):
        if _is_opposite(text, opposite):
            low, high = sorted((one, other))
            if low > 0 and high < len(labels) - 1:  # the middle of a longer scale
                return []
            # "Heavy smoker" goes a step beyond "Smoker".
            end, beyond = (texts[low], range(low)) if low else (texts[high], range(high + 1, len(texts)))
            return [labels[place] for place in beyond if {*end.split()} - {*texts[place].split()}]
    return []


def beside_answers(column: pd.Series, texts: Mapping[Any, str]) -> list[Any]:
    """The labelled codes that are off their scale and, by their number or their words, are no answer."""
    held, numbered = column.dropna().drop_duplicates(), column.dtype.kind in "if"
    if not 2 < len(held) <= _LONGEST_SCALE:
        return []
    codes = {texts.get(code) or cell_text(code): code for code in held.sort_values()}
    strays = off_the_scale(codes) if numbered else beside_two_answers([*codes])
    words = [bare_words(label) for label in codes]
    yes_no = any(map(_SAYS_YES.fullmatch, words)) and any(map(_SAYS_NO.fullmatch, words))

    def is_no_answer(label: str) -> bool:
        if numbered and (codes[label] < 0 or (yes_no and _RESERVED.fullmatch(cell_text(codes[label])))):
            return True
        return yes_no and bool(_NEITHER.fullmatch(bare_words(label)))

    return [codes[label] for label in strays if is_no_answer(label)]


def beyond_amounts(column: pd.Series, texts: Mapping[Any, str]) -> list[Any]:
    """The labelled codes that lie far outside a quantity, as -7 "proxy" and 998 "Declined" do among hours."""
    codes = [
        code for code, text in texts.items() if not (isinstance(code, str) or _BOUND.search(bare_words(text)))
    ]
    codes = [code for code in codes if code < 0 or (code > 9 and _RESERVED.fullmatch(cell_text(code)))]
    if not codes or (amounts := column[~column.isin(texts)]).nunique() < 3 or amounts.min() < 0:
        return []
    return [code for code in codes if not 0 <= code <= 2 * amounts.max()]


def _is_opposite(text: str, opposite: str) -> bool:
    if _CONTROL.fullmatch(opposite):
        return bool(_TREATED.match(text))
    return bool(text and opposite.endswith(text) and _NEGATING.fullmatch(opposite.removesuffix(text)))


def _set_apart(codes: Mapping[str, float]) -> list[str]:
    """The labels of negative codes, and of those such as 8 or 99, beyond answers numbered from 0 or 1."""
    held = set(codes.values())
    if 1 not in held or all(-code in held for code in held):
        return []
    low = high = 1
    while high + 1 in held:
        high += 1
    while low - 1 in held:
        low -= 1
    apart = {label: code for label, code in codes.items() if not low <= code <= high}
    if low == high or not all(code < 0 or _RESERVED.fullmatch(cell_text(code)) for code in apart.values()):
        return []
    # "7 days" is the amount that its code says.
    return [label for label, code in apart.items() if cell_text(code) not in bare_words(label).split()]
