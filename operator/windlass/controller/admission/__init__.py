"""Admission: every request for a Windlass object is checked here before it is stored."""
