# Three teams share a cluster. Check a change with "allot config check FILE".
apiVersion: allot.dev/v1
partitions:
  - name: default
    queues:
      - name: research
        weight: 5
        guaranteed: {cpu: 10, nvidia.com/gpu: 8} # lent while idle, reclaimed on demand
        max: {cpu: 200, memory: 1200G} # a resource that is not named is unlimited
        queues:
          - name: vision
          - name: speech
      - name: analytics
        weight: 2
        maxJobs: 20
      - name: default # for pods that name no queue
