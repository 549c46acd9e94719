"""How columns were encoded."""

from civlearn.design.layout import Feature, Layout
from civlearn.design.targets import Target
from civlearn.storage.schema.record import Record

RECORDS = (
    Record("target", Target, "name center scale levels binary", "Target"),
    Record("layout", Layout, "features levels source_columns array_width derived unfitted", "Layout"),
    Record("feature", Feature, "column kind center scale level step", "Feature"),
)
