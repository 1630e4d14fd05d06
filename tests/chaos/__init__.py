"""Windlass under faults, against a real API server. docs/reliability.md says what these tests show."""

import pytest

pytest.register_assert_rewrite("tests.chaos.rig", "tests.chaos.workload")
