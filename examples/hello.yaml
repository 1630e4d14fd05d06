apiVersion: windlass.dev/v1
kind: Job
metadata: {name: hello}
spec:
  walltime: 10m
  script: echo "hello from job $PBS_JOBID on $WINDLASS_NODE"
