"""A local Kubernetes cluster made of plain processes. `cluster` is the way in."""
