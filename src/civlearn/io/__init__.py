"""Files and frames to one table. Cells are interpreted here and nowhere else."""
