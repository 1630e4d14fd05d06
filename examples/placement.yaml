# Nodes mean nodes, and CPUs mean CPUs. With `launch: All` the script runs on every node of the job.
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: four-nodes}
spec:
  resources: {nodes: 4}
  walltime: 5m
  launch: All
  script: echo "rank $WINDLASS_RANK of $PBS_NUM_NODES runs on $WINDLASS_NODE"
---
# By default the script runs once, on the first node, and finds a line for each CPU in the node file.
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: two-by-two}
spec:
  resources: {nodes: 2, ppn: 2}
  walltime: 5m
  script: |
    echo "the head runs on $WINDLASS_NODE, with these slots:"
    sort "$PBS_NODEFILE" | uniq -c
---
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: five-cpus}
spec:
  resources: {cpus: 5}
  walltime: 5m
  launch: All
  script: echo "$(grep -cx "$(hostname)" "$PBS_NODEFILE") of $PBS_NP CPUs are on $WINDLASS_NODE"
