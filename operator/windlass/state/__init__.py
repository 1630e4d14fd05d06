"""What is known of a cluster: its objects, and which workloads wait or run. Nothing here writes."""
