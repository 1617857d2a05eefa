about: Production takes half of the GPUs back.
until: 1h40s
config:
  queues:
    - { name: production, guaranteed: { nvidia.com/gpu: 16 } }
    - { name: research, weight: 2, queues: [{ name: speech, paused: true }, { name: vision }] }
nodes:
  - { name: gpu, count: 4, resources: { cpu: 64, memory: 512Gi, nvidia.com/gpu: 8 }, domains: { rack: 2 } }
jobs:
  - {
      name: sweep,
      queue: research.vision,
      tasks: [{ count: 32, requests: { cpu: 500m, memory: 16Gi, nvidia.com/gpu: 1 } }],
    }
  - {
      name: train,
      queue: production,
      at: 20m,
      minMembers: 2,
      tasks: [{ count: 2, requests: { cpu: 8, nvidia.com/gpu: 8 } }],
    }
  - { name: listen, queue: research.speech, at: 45m, tasks: [{ requests: { nvidia.com/gpu: 1 } }] }
