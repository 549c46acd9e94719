"""The names that `method=` takes. They live apart so that `--help` imports nothing heavy."""

METHODS = ("auto", "search", "linear", "deepiv", "paper")
