# A group's priority differs by queue: ce comes first on xeon, and behind nesbitt on opteron.
# Label the nodes first, as in: kubectl label node node-1 cpu=xeon
apiVersion: windlass.dev/v1
kind: NodePool
metadata: {name: xeon}
spec:
  nodeSelector: {matchLabels: {cpu: xeon}}
---
apiVersion: windlass.dev/v1
kind: NodePool
metadata: {name: opteron}
spec:
  nodeSelector: {matchLabels: {cpu: opteron}}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: xeon}
spec:
  nodePools: [xeon]
  groupPriorities: {rey: 100000, ce: 100000, greene: 10000, "*": 1}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: opteron}
spec:
  nodePools: [opteron]
  groupPriorities: {nesbitt: 20000, amo: 10000, ce: 10000, "*": 1}
---
apiVersion: windlass.dev/v1
kind: SchedulingPolicy
metadata: {name: default}
spec:
  defaultQueue: xeon
  priority:
    weights: {queueTime: 50, bypass: 1000, cpus: 500, groupInQueue: 1}
