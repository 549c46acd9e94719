"""Mendelian randomisation from summary statistics. `analysis.mendelian` is the way in."""
