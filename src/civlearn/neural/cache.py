"""Keeping compiled programs between processes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path


@contextmanager
def persistent_cache() -> Iterator[None]:
    """Compile through our cache folder, unless the user gave JAX one, and leave JAX as it was found."""
    ours = {}
    if jax.config.values["jax_compilation_cache_dir"] is None:
        ours = {
            "jax_compilation_cache_dir": str(user_cache_path("civlearn") / "compiled"),
            "jax_persistent_cache_min_compile_time_secs": 0.0,
        }
    theirs = {name: jax.config.values[name] for name in ours}
    _configure(ours)
    try:
        with warnings.catch_warnings():
            # JAX compiles afresh after either failure, so there is nothing for the user to do.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
            yield
    finally:
        _configure(theirs)


def _configure(options: dict[str, object]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
        compilation_cache.reset_cache()  # JAX reads the options only when it opens the cache
