"""qsub, qstat and their kin. Workflow tools start these thousands of times, so each imports only what it uses."""
