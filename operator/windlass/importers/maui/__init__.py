"""Maui: maui.cfg."""
