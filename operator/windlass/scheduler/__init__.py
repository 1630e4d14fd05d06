"""The scheduling cycle and what it is made of, as pure functions: no I/O and no clock."""
