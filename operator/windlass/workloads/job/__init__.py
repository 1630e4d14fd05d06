"""Windlass's own Job: its holds, arrays, dependencies, attempts and pods."""
