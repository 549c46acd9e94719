"""The speed benchmark. Every piece of work runs in a process of its own, so imports and memory count."""
