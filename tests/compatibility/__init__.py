"""What sites come to depend on, and later releases must keep."""
