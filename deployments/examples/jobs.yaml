# Jobs for the queues of teams.yaml, on four nodes with 16 CPUs and 4 GPUs each. "make playground" starts with them.
# The annotation run-for tells its fake kubelets when a pod succeeds.

# Analytics borrows the whole cluster while nobody else wants it.
apiVersion: batch/v1
kind: Job
metadata: {name: nightly-report}
spec:
  parallelism: 16
  completions: 400
  # An eviction is no failure of the job's.
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    metadata:
      labels: {allot.dev/queue: analytics}
      annotations: {testcluster.allot.dev/run-for: 2m}
    spec:
      schedulerName: allot
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "120"], resources: {requests: {cpu: 4, memory: 8Gi}}}
---
# A gang within research's guarantee, which takes its room back.
apiVersion: batch/v1
kind: Job
metadata: {name: train-vision}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {allot.dev/queue: research.vision}
      annotations: {allot.dev/min-members: "2", testcluster.allot.dev/run-for: 30m}
    spec:
      schedulerName: allot
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "1800"], resources: {limits: {cpu: 4, memory: 32Gi, nvidia.com/gpu: 4}}}
---
# A gang larger than the cluster. It holds nothing while it waits, and "allot explain" says what would start it.
apiVersion: batch/v1
kind: Job
metadata: {name: train-speech}
spec:
  parallelism: 5
  completions: 5
  template:
    metadata:
      labels: {allot.dev/queue: research.speech}
      annotations: {allot.dev/min-members: "5", testcluster.allot.dev/run-for: 30m}
    spec:
      schedulerName: allot
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "1800"], resources: {limits: {cpu: 4, memory: 32Gi, nvidia.com/gpu: 4}}}
