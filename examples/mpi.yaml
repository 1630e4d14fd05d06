# Four slots on two nodes. The script runs once, on the first node, when both are up.
# With an MPI in the image, `mpirun ./a.out` in place of pbsdsh starts the same four processes, with no host flags.
apiVersion: windlass.dev/v1
kind: Job
metadata:
  name: mpi
spec:
  resources: {nodes: 2, ppn: 2}
  walltime: 5m
  image: localhost/busybox:1
  script: |
    echo "job $PBS_JOBID has $PBS_NP slots:"
    cat "$PBS_NODEFILE"
    pbsdsh sh -c 'echo "slot $PBS_VNODENUM runs on $WINDLASS_NODE"'
