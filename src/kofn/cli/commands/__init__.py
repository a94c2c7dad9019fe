"""A module for each command. The docstring of its `run_<name>` function is its help."""
