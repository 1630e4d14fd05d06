# Nodes mean nodes, and CPUs mean CPUs. Each job prints its node file, which has one line for each CPU.
#   kubectl get wjob four-nodes -o jsonpath='{.status.placement}'
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: four-nodes}
spec:
  resources: {nodes: 4}  # Four distinct nodes, with one CPU on each.
  walltime: 5m
  image: localhost/busybox:1
  script: cat "$PBS_NODEFILE"
---
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: two-by-two}
spec:
  resources: {nodes: 2, ppn: 2}  # Two distinct nodes, with two CPUs on each.
  walltime: 5m
  image: localhost/busybox:1
  script: cat "$PBS_NODEFILE"
---
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: five-cpus}
spec:
  resources: {cpus: 5}  # Five CPUs anywhere, on as few nodes as have room.
  walltime: 5m
  image: localhost/busybox:1
  script: cat "$PBS_NODEFILE"
---
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: three-ncpus}
spec:
  resources: {ncpus: 3}  # The same as cpus: 3.
  walltime: 5m
  image: localhost/busybox:1
  script: cat "$PBS_NODEFILE"
