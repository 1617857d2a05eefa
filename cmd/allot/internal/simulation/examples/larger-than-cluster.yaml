about: >-
  A Spark job is within its queue's max and larger than today's cluster. If it is held back until it fits, the
  autoscaler never sees it. Here its driver starts, its executors ask for nodes, and the nodes leave afterwards.
config:
  queues:
    - {name: spark, max: {cpu: 200, memory: 3000G}}
nodes:
  - {name: general, resources: {cpu: 16, memory: 64G}}
pools:
  - {name: highmem, max: 10, bootTime: 4m, idleTime: 5m, resources: {cpu: 16, memory: 256G}}
jobs:
  - name: etl
    queue: spark
    minResources: {cpu: 92, memory: 1208G}
    tasks:
      - {leader: true, requests: {cpu: 2, memory: 8G}}
      - {after: 1m, count: 6, runTime: 30m, requests: {cpu: 15, memory: 200G}}
  - {name: report, queue: spark, at: 45m, runTime: 5m, tasks: [{requests: {cpu: 4, memory: 16G}}]}
