about: >-
  One queue has filled the cluster with gangs of one task. A scheduler that never takes a gang below its minimum finds
  no victim, and the equal queue starves. Here whole gangs make way until the shares are even.
until: 1h
nodes:
  - {name: node, count: 2, resources: {cpu: 8}}
jobs:
  - {name: hog, queue: red, count: 4, every: 1m, minMembers: 1, tasks: [{requests: {cpu: 4}}]}
  - {name: newcomer, queue: blue, at: 15m, tasks: [{count: 8, requests: {cpu: 2}}]}
