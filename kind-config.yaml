# A cluster for `make kind`. Four workers, because the largest example asks for four nodes.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: windlass
nodes:
  - role: control-plane
  - role: worker
    labels: {cpu: xeon, topology.kubernetes.io/zone: a}
  - role: worker
    labels: {cpu: xeon, topology.kubernetes.io/zone: a}
  - role: worker
    labels: {cpu: opteron, topology.kubernetes.io/zone: b}
  - role: worker
    labels: {cpu: opteron, topology.kubernetes.io/zone: b}
