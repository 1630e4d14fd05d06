# Any member of three groups submits from the site's login nodes, with no entry for each user.
#   windlass can-i batch --user ann --group group2 --host login.mydomain.com -f examples/cases/case1.yaml
apiVersion: windlass.dev/v1
kind: SchedulingPolicy
metadata: {name: default}
spec:
  defaultQueue: batch
  submit:
    hosts: ["*.mydomain.com"]
---
apiVersion: windlass.dev/v1
kind: NodePool
metadata: {name: default}
spec:
  nodeSelector: {}
---
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: batch}
spec:
  submit:
    groups: [group1, group2, group3]
  defaults: {nodes: 1}
