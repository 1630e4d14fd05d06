"""JupyterHub with each user's server in a job: `jupyterhub -f jupyterhub_config.py`."""

import batchspawner  # noqa: F401  It adds the handler through which a server reports its port.

c = get_config()  # noqa: F821

c.JupyterHub.spawner_class = "batchspawner.TorqueSpawner"  # Or "batchspawner.PBSSpawner".
c.JupyterHub.hub_ip = "0.0.0.0"  # Jobs connect back to the hub.

# These hold for both spawners. -H makes the commands find the user's own ~/.kube/config.
c.BatchSpawnerBase.exec_prefix = "sudo -E -H -u {username}"
c.BatchSpawnerBase.req_nprocs = "1"
c.BatchSpawnerBase.req_memory = "1gb"
c.BatchSpawnerBase.req_runtime = "8:00:00"
c.BatchSpawnerBase.req_options = "-r n"  # A rerun would have another address, which the hub would not learn.

# The server listens on its pod's address, and not on the node that exec_host names. It has one once it has started.
c.TorqueSpawner.batch_query_cmd = "qstat -f -1 {job_id}"
c.TorqueSpawner.state_pending_re = r"(?m)^    job_state = [QHWR]"
c.TorqueSpawner.state_running_re = r"(?m)^    windlass_address = "
c.TorqueSpawner.state_exechost_re = r"(?m)^    windlass_address = (\S+)"
c.TorqueSpawner.state_unknown_re = r"^qstat: cannot reach"
