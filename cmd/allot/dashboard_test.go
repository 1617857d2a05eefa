package main

import (
	"net"
	"strings"
	"testing"
)

func TestADashboardThatCannotStartSaysWhy(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, c := range []struct {
		line, want string
		code       int
	}{
		{"dashboard --core " + taken.Addr().String() + " --listen :0", "not a loopback address", exitUsage},
		{"sim --dashboard --listen 0.0.0.0:0", "not a loopback address", exitUsage},
		{"sim --dashboard --listen " + taken.Addr().String(), "choose another address with --listen", exitFailure},
		{"sim --dashboard --speed 0", "--speed: expected a number", exitUsage},
		{"sim --speed 60", "--speed needs --dashboard", exitUsage},
		{"sim --dashboard --compare other.yaml", "--dashboard plays one run", exitUsage},
	} {
		var output strings.Builder
		if code := run(t.Context(), strings.Fields(c.line), &output, &output); code != c.code || !strings.Contains(output.String(), c.want) {
			t.Errorf("allot %s = %d, %s", c.line, code, &output)
		}
	}
}
