"""The audit of the columns, and sensitivity."""

from civlearn.inference.sensitivity import DirectEffect, OmittedVariable, Sensitivity
from civlearn.storage.schema.record import Record
from civlearn.strategies.audit import Candidates

RECORDS = (
    Record("candidates", Candidates, "columns values suggested signs", "Candidates"),
    Record("sensitivity", Sensitivity, "adjusted instrumented direct_effect note", "Sensitivity"),
    Record(
        "omitted_variable",
        OmittedVariable,
        "slopes covariance dof columns strengths level test_dof",
        "OmittedVariable",
    ),
    Record("direct_effect", DirectEffect, "per slopes covariance dof level", "DirectEffect"),
)
