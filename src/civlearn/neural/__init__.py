"""The networks. Only training imports JAX: `settings`, `network` and `fitted` need NumPy at most."""
