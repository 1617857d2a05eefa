# Every key of the configuration, on a cluster that an autoscaler grows. docs/configuration.md describes each.
apiVersion: allot.dev/v1

# Top-level keys that start with "x-" are ignored. They are a place for anchors.
x-training: &training
  minRunTime: 10m
  repairTimeout: 30m
  max: {nvidia.com/gpu: 48}

partitions:
  - name: default
    placement: pack
    ceiling: {cpu: 2000, memory: 16Ti, nvidia.com/gpu: 128}
    evictions: report # plan evictions and show them; change to "on" once the plans look right
    reclaimDelay: 2s
    starvationDelay: 5m
    reservationDelay: 2m
    progressTimeout: 10m
    defaultQueues:
      serving: production
      notebooks: interactive
    queues:
      - name: production
        weight: 10
        guaranteed: {cpu: 400, memory: 2Ti, nvidia.com/gpu: 32}
        namespaces: [serving]
        reclaimable: false
      - name: training
        weight: 5
        guaranteed: {nvidia.com/gpu: 64}
        queues:
          - <<: *training
            name: vision
            guaranteed: {nvidia.com/gpu: 32}
          - <<: *training
            name: speech
            guaranteed: {nvidia.com/gpu: 16}
      - name: interactive
        jobOrder: fair
        maxJobs: 100
        maxPriority: 1000
      - name: retired
        paused: true
