"""What the search found."""

from civlearn.storage.schema.record import Record
from civlearn.strategies.answer import EvidenceCurve, Explanation

RECORDS = (
    Record("evidence_curve", EvidenceCurve, "effects density unidentified", "EvidenceCurve"),
    Record("explanation", Explanation, "effect interval probability columns bends", "Explanation"),
)
