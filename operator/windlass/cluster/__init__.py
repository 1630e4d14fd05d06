"""Reading a cluster: shared by the operator and the commands, and free of kopf."""
