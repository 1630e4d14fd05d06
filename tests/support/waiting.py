"""Tests wait for a condition, never for a number of seconds."""

import time


def wait_for(condition, what, timeout=60):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.05
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} seconds for {what}; the last answer was {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)  # Polling with kubectl takes CPU from what is being waited for.
    return value
