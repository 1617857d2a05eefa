about: >-
  Two elastic jobs in equal queues each want more than the 3 tasks that fit. No split is even, which can make a
  scheduler evict back and forth for ever. Here one task is evicted, once.
until: 1h
nodes:
  - {name: node, resources: {cpu: 20}}
jobs:
  - {name: early, queue: red, minMembers: 1, tasks: &tasks [{count: 4, requests: {cpu: 6}}]}
  - {name: late, queue: blue, at: 10m, minMembers: 1, tasks: *tasks}
