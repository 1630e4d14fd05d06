"""Replays a workload trace through the same admission and the same cycle as the operator."""
