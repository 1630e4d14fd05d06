"""Finding, submitting, changing and explaining jobs, for the commands."""
