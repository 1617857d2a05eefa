about: >-
  A working day on 512 GPUs. Research borrows what is idle, production takes back its guarantee, gangs start whole, and a
  rack fails at 4:10. Pause, and pick a waiting job to see why it waits.
config:
  queues:
    - {name: production, guaranteed: {nvidia.com/gpu: 192}}
    - name: research
      weight: 2
      queues: [{name: language, weight: 2}, {name: vision}]
    - {name: analytics, guaranteed: {nvidia.com/gpu: 32}}
    - {name: sandbox, max: {nvidia.com/gpu: 48}}

x-node: &node {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8}
x-one: &one {cpu: 8, memory: 80Gi, nvidia.com/gpu: 1}
x-two: &two {cpu: 16, memory: 160Gi, nvidia.com/gpu: 2}
x-four: &four {cpu: 32, memory: 384Gi, nvidia.com/gpu: 4}
x-eight: &eight {cpu: 64, memory: 768Gi, nvidia.com/gpu: 8}
x-saves: &saves {checkpoint: 10m, terminationTime: 1m}

nodes:
  - {name: a, count: 8, resources: *node, labels: {rack: rack-a}}
  - {name: b, count: 8, resources: *node, labels: {rack: rack-b}}
  - {name: c, count: 8, resources: *node, labels: {rack: rack-c}}
  - {name: d, count: 8, resources: *node, labels: {rack: rack-d}}
  - {name: e, count: 8, resources: *node, labels: {rack: rack-e}}
  - {name: f, count: 8, resources: *node, labels: {rack: rack-f}, removeAt: 4h10m}
  - {name: g, count: 8, resources: *node, labels: {rack: rack-g}}
  - {name: h, count: 8, resources: *node, labels: {rack: rack-h}}
  - {name: spare, count: 8, resources: *node, labels: {rack: rack-f}, at: 4h50m}

jobs:
  # Research starts early, and borrows nearly everything.
  - {<<: *saves, name: lr-sweep, queue: research.language, count: 6, every: 3m, runTime: 80m, tasks: [{count: 24, requests: *two}]}
  - {<<: *saves, name: segment, queue: research.vision, at: 1m, count: 22, every: 14m, runTime: 45m, tasks: [{count: 32, requests: *one}]}
  - {<<: *saves, name: detect, queue: research.vision, at: 4m, count: 4, every: 6m, runTime: 70m, minMembers: 6, tasks: [{count: 6, requests: *four}]}
  - {<<: *saves, name: ablation, queue: research.language, at: 1h, count: 14, every: 20m, runTime: 50m, tasks: [{count: 24, requests: *two}]}

  # Notebooks come all day, and stop at their queue's max.
  - {name: notebook, queue: sandbox, at: 2m, count: 50, every: 7m, runTime: 40m, tasks: [{requests: *four}]}
  - {name: workshop, queue: sandbox, at: 2h, count: 5, every: 2m, runTime: 30m, minMembers: 4, tasks: [{count: 4, requests: *two}]}

  # Production takes its guarantee back, in gangs that stay within a rack.
  - name: ranker
    queue: production
    at: 35m
    count: 3
    every: 12m
    runTime: 90m
    checkpoint: 10m
    minMembers: 8
    topologyRequired: rack
    tasks: [{count: 8, requests: *eight}]
  - {<<: *saves, name: refresh, queue: production, at: 3h20m, count: 8, every: 22m, runTime: 55m, minMembers: 6, tasks: [{count: 6, requests: *eight}]}

  # Analytics gets its guarantee, and its fair part of the rest.
  - {<<: *saves, name: embed, queue: analytics, at: 1h20m, count: 5, every: 10m, runTime: 35m, tasks: [{count: 48, requests: *one}]}
  - {<<: *saves, name: reindex, queue: analytics, at: 4h30m, count: 4, every: 15m, runTime: 35m, tasks: [{count: 40, requests: *one}]}

  # Priority counts within a queue.
  - {name: rebuttal, queue: research.vision, at: 2h40m, priority: 10, runTime: 30m, minMembers: 8, tasks: [{count: 8, requests: *four}]}

  # A gang of three racks, which small jobs cannot starve.
  - {<<: *saves, name: pretrain, queue: research.language, at: 5h, priority: 5, runTime: 80m, minMembers: 24, tasks: [{count: 24, requests: *eight}]}
