about: <img src=x onerror=alert(1)>
until: 1h40s
config:
  queues: [{ name: a }]
nodes:
  - { name: <b>node</b>, resources: { constructor: 2 }, labels: { <u>: <s>, __proto__: x } }
  - { name: plain, resources: { cpu: 1 }, labels: { <u>: <s> } }
  - { name: bare, resources: { cpu: 1 } }
jobs:
  - { name: <script>alert(1)</script>, queue: a, tasks: [{ requests: { constructor: 2 } }] }
  - {
      name: "\e[31mred\u202egpj.exe\"'&amp;#?job=x",
      queue: a,
      at: 10m,
      priority: 1,
      tasks: [{ requests: { constructor: 2 } }],
    }
  - { name: lost, namespace: <marquee>, at: 20m, tasks: [{ requests: { cpu: 2 } }] }
