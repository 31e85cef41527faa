"""The parts of `python -m topsvd`."""
