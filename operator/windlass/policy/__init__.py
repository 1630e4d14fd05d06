"""The rules of a site, as pure functions: no I/O and no clock."""
