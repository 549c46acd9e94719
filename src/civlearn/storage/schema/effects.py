"""Conditional effects and dose-response curves."""

from civlearn.effects.by_level import LevelEffects
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.conditional import EffectBasis, Variation
from civlearn.effects.groups import Groups
from civlearn.effects.response import Structural
from civlearn.nuisance.basis import Shapes
from civlearn.nuisance.patterns import Axis, Condition, Rule
from civlearn.nuisance.sieve import Sieve
from civlearn.storage.schema.record import Record

RECORDS = (
    Record(
        "conditional_effects",
        ConditionalEffects,
        "layout variation unit shift doubt critical dof std_error possible by_level",
        "ConditionalEffects",
    ),
    Record(
        "variation",
        Variation,
        "basis means slopes standing_out free_slopes covariance linear_slopes linear_errors "
        "statistic p_value",
        "Variation",
    ),
    Record("level_effects", LevelEffects, "column levels shifts variances"),
    Record("effect_basis", EffectBasis, "features shapes terms rules", "EffectBasis"),
    Record("basis", Shapes, "knots mixing", "Shapes"),
    Record("sieve", Sieve, "shapes terms indices index_shapes patterns is_patchwork", "Sieve"),
    Record("axis", Axis, "features weights frequency quadratic"),
    Record("condition", Condition, "axis cut above"),
    Record("rule", Rule, "conditions slope"),
    Record("groups", Groups, "labels rows effects", "Groups"),
    Record(
        "structural",
        Structural,
        "response representation contrasts doses curve average tilt pivot",
        "Structural",
    ),
)
