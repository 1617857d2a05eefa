about: >-
  Two 32Gi nodes hold 30Gi each. One vanishes at the instant a 2Gi task arrives. A scheduler that drops the node's
  capacity before its usage sees a cluster over its limit, and refuses the task. Here it starts at once.
nodes:
  - {name: steady, resources: &node {memory: 32Gi}}
  - {name: doomed, resources: *node, removeAt: 10m}
  - {name: spare, resources: *node, at: 20m}
jobs:
  - {name: large, queue: batch, runTime: 30m, tasks: [{count: 2, requests: {memory: 30Gi}}]}
  - {name: small, queue: batch, at: 10m, runTime: 15m, tasks: [{requests: {memory: 2Gi}}]}
