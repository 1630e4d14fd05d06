# Ten members, three at a time, and then a job that runs only if all of them succeeded.
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: squares}
spec:
  array: {indices: 1-10, maxRunning: 3}
  walltime: 1m
  output: {stdout: square.%a.txt}
  script: echo $((PBS_ARRAYID * PBS_ARRAYID))
---
apiVersion: windlass.dev/v1
kind: Job
metadata: {name: sum}
spec:
  dependsOn: [{job: squares, condition: AfterOk}]
  walltime: 1m
  script: awk '{total += $1} END {print total}' square.*.txt
