"""Every record that a saved model may hold. Loading builds nothing else."""

from civlearn.storage.schema import design, effects, representation, result, search, sensitivity

RECORDS = tuple(
    record
    for area in (result, design, effects, representation, search, sensitivity)
    for record in area.RECORDS
)
