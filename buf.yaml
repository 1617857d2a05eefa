version: v2
modules:
  - path: proto
  # `make generate` prints the imported options here, from the Go packages that tools/proto pins.
  - path: bin/proto
    lint:
      ignore: [bin/proto]
    breaking:
      ignore: [bin/proto]
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [WIRE_JSON]
