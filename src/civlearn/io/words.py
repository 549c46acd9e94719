"""What the labels of a category say: that a level is the control, or that it gives no answer."""

import re
from collections.abc import Sequence

from civlearn.io.names import fold

# Whole words, so that "novel" and "university" say nothing.
_NEGATION = re.compile(
    r"(no|non[a-z]*|ne(in|e|j)|não|not|never|without|didn.t|did not|un[a-z]+ed|controls?|ctr?l|placebo|"
    r"sham|comparison|usual|standard|baseline|absent|negative|obs|observation|wait.?list|vehicle|saline|"
    r"holdout)(?![a-z])"
)
_NEGATING_PREFIXES = ("un", "in", "dis")
_OPPOSITES = {"low": "high", "pre": "post", "before": "after"}

# Whole phrases, so that "Refused treatment" and "Missing teeth" remain answers.
_NO_ANSWER = re.compile(
    r"((system|user|item|data|value|answer|other) )?missing( (values?|data|code|answer|in error|by design))?"
    r"|((answer|respondent) )?refus(ed|al|e|es)( to (answer|say|respond))?|ref|rf"
    r"|(i )?(dont|do not|doesnt|does not|didnt|did not) (know|remember|recall|answer|respond|apply)"
    r"|(i )?(declined?|prefers? not|preferred not|rather not|would rather not) (to )?(answer|say|state)"
    r"|(cant|cannot|can not) (say|choose|remember|recall)"
    r"|no (answer|response|reply|data|information)|(item )?non ?response"
    r"|not (applicable|available|answered|ascertained|asked|stated|reported|recorded|known|in universe)"
    r"|unknown|inapplicable|inap|iap|niu|nap|na|dk|dkna|dnk"
    r"|((valid|invalid|legitimate) )skip|skipped( on web)?"
)
_ALTERNATIVES = re.compile(r"[/,;:()\[\]]| - | or |(?<=unknown)-")


def negates(label: str, other: str) -> bool:
    """Whether `label` names the absence of something, or a control, as "No RHC" does beside "RHC"."""
    label, other = (_without_code(fold(text)) for text in (label, other))
    prefixed = any(label == prefix + other for prefix in _NEGATING_PREFIXES)
    return prefixed or _OPPOSITES.get(label) == other or bool(_NEGATION.match(label))


def control_among(levels: Sequence[str]) -> str:
    """The first level that is named as a control, or else the first."""
    return next((level for level in levels if negates(level, "") or fold(level) == "none"), levels[0])


def means_no_answer(label: str) -> bool:
    """Whether a value label says that the answer is missing, as "-8. Don't know / refused" does."""
    text = re.sub("['\u2019`\u00b4]", "", _without_code(fold(label.replace("\u00b4", ""))))
    parts = _ALTERNATIVES.split(re.sub(r"\bn[/.]a\b", "na", text))
    phrases = [phrase for part in parts if (phrase := " ".join(re.findall(r"[^\W\d_]+", part)))]
    # A reason may follow, as in "Missing: not interviewed", but "Other/unknown" holds real answers.
    if phrases[:1] == ["missing"] or (phrases[1:] and phrases[0] in ("refused", "dont know")):
        return True
    return bool(phrases) and all(map(_NO_ANSWER.fullmatch, phrases))


def bare_words(label: str) -> str:
    """A label's words in lower case, without its code or its punctuation."""
    return " ".join(re.findall(r"[^\W_]+", _without_code(fold(label))))


def _without_code(label: str) -> str:
    """Stata's `numlabel` and many surveys write the code in front: "2. No"."""
    return re.sub(r"^[(\[]?-?\d+[.):\]] *(?=[^\W\d])", "", label)
