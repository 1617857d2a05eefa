version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: proto
    opt: paths=source_relative
