"""A result as text, tables, pictures and a page."""
