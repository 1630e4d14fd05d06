# Four queues whose ACLs and capacities hold. Each borrows idle CPUs up to its maximum, and gives them back.
#   windlass can-i extract --user bo -f examples/cases/case2.yaml
apiVersion: windlass.dev/v1
kind: NodePool
metadata: {name: default}
spec:
  nodeSelector: {}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: default}
spec:
  submit: {users: [ann], groups: [bo]}
  capacity: {guarantee: {cpus: "35%"}, maximum: {cpus: "75%"}}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: extract}
spec:
  submit: {users: [ann]}
  capacity: {guarantee: {cpus: "15%"}, maximum: {cpus: "50%"}}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: report}
spec:
  submit: {users: [bo]}
  capacity: {guarantee: {cpus: "35%"}, maximum: {cpus: "75%"}}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: tool}
spec:
  submit: {users: []}  # An empty list is nobody. `windlass lint` points that out.
  capacity: {guarantee: {cpus: "15%"}, maximum: {cpus: "50%"}}
---
apiVersion: windlass.dev/v1
kind: SchedulingPolicy
metadata: {name: default}
spec:
  preemption: {reclaim: true}  # Without this, borrowed CPUs go back as the borrower's jobs end.
