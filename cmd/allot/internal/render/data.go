package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"
)

// JSON is a reply in the protocol's JSON form, with the same bytes for the same reply.
func JSON(reply proto.Message) ([]byte, error) {
	compact, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(reply)
	if err != nil {
		return nil, err
	}
	return IndentJSON(compact)
}

// IndentJSON lays JSON out for a terminal.
func IndentJSON(compact []byte) ([]byte, error) {
	// JSON lets a string hold controls above U+001F as they are, and a terminal obeys some of them.
	var safe, indented bytes.Buffer
	for _, r := range string(compact) {
		if r > 0xffff || strconv.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			fmt.Fprintf(&safe, `\u%04x`, r)
		}
	}
	if err := json.Indent(&indented, safe.Bytes(), "", "  "); err != nil {
		return nil, err
	}
	return append(indented.Bytes(), '\n'), nil
}

// YAML is JSON in another spelling.
func YAML(reply proto.Message) ([]byte, error) {
	data, err := JSON(reply)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(data)
}
