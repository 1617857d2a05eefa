about: >-
  A gang of a 24-CPU and a 40-CPU task fits nodes of 44 and 26 in one way only. Placed one at a time, the small task
  can take the large node and the gang never starts. Here it starts at once, in either order.
nodes:
  - {name: large, resources: {cpu: 44}}
  - {name: small, resources: {cpu: 26}}
jobs:
  - name: small-first
    queue: batch
    runTime: 20m
    minMembers: 2
    tasks: [{requests: {cpu: 24}}, {requests: {cpu: 40}}]
  - name: large-first
    queue: batch
    at: 30m
    runTime: 20m
    minMembers: 2
    tasks: [{requests: {cpu: 40}}, {requests: {cpu: 24}}]
