"""The operator: watches, admission, and the loop that carries out what the scheduler decides."""
