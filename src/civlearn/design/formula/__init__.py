"""Formulas in fixest's syntax. Their text is read by a small interpreter, and is never run as Python."""
