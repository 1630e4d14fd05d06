# With queue.yaml applied, this is refused for anyone outside the groups ce and rey.
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: refused}
spec:
  queue: physics
  script: echo "only for physicists"
