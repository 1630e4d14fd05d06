# Only the groups ce and rey may submit here, and rey's jobs go first.
apiVersion: windlass.dev/v1
kind: Queue
metadata: {name: physics}
spec:
  submit: {groups: [ce, rey]}
  groupPriorities: {rey: 1000, "*": 1}
  defaults: {walltime: 1h}
  perJob: {max: {nodes: 4, walltime: 48h}}
  limits: {perUser: {runningJobs: 10}}
