"""Torque and PBS Pro: qmgr dumps and nodes files."""
