"""The kinds of workload that Windlass schedules, each behind the interface in kind.py."""
