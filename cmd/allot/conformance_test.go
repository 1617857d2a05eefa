package main

import "testing"

func TestConformanceFailsWhenNoShimComes(t *testing.T) {
	expectRun(t, "conformance --listen 127.0.0.1:0 --timeout 1ms", exitFailure, "snapshot untried", "no shim connected within 1ms")
}
