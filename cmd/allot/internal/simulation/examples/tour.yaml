about: >-
  Three teams share 32 GPUs. Research borrows them all while they are idle, and gives back only what production is
  guaranteed and what is fair to analytics. Gangs start whole, and a lost node's work moves.
config:
  queues:
    - {name: research}
    - {name: production, guaranteed: {nvidia.com/gpu: 16}}
    - {name: analytics}
nodes:
  - {name: gpu, count: 3, resources: &node {cpu: 64, nvidia.com/gpu: 8}}
  - {name: flaky, resources: *node, removeAt: 2h20m}
  - {name: spare, resources: *node, at: 2h40m}
jobs:
  # Elastic work fills the cluster, and saves its progress every five minutes.
  - name: sweep
    queue: research
    runTime: 50m
    checkpoint: 5m
    tasks: [{count: 56, requests: &one {cpu: 4, nvidia.com/gpu: 1}}]
  # A gang of two whole nodes, within its queue's guarantee.
  - name: train
    queue: production
    at: 30m
    runTime: 1h
    minMembers: 2
    tasks: [{count: 2, requests: &eight {cpu: 32, nvidia.com/gpu: 8}}]
  # An equal queue gets half of what is left.
  - name: embed
    queue: analytics
    at: 1h
    runTime: 20m
    checkpoint: 5m
    tasks: [{count: 48, requests: *one}]
  # Priority counts within a queue.
  - name: deadline
    queue: research
    at: 1h50m
    priority: 10
    runTime: 20m
    minMembers: 4
    tasks: [{count: 4, requests: {cpu: 8, nvidia.com/gpu: 2}}]
  # A gang of the whole cluster waits for the last node, and starts whole.
  - name: pretrain
    queue: production
    at: 2h30m
    runTime: 40m
    minMembers: 4
    tasks: [{count: 4, requests: *eight}]
