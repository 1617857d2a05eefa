package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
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
	var indented bytes.Buffer
	if err := json.Indent(&indented, spellOut(compact), "", "  "); err != nil {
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
	var value any
	var tree yaml.Node
	if err := cmp.Or(yaml.Unmarshal(data, &value), tree.Encode(value)); err != nil {
		return nil, err
	}
	quoteHidden(&tree)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = cmp.Or(encoder.Encode(&tree), encoder.Close())
	return spellOut(out.Bytes()), err
}

// hidden is true of the controls and marks of direction that both formats let a string hold, and a terminal obeys.
func hidden(r rune) bool { return r > ' ' && r <= 0xffff && !strconv.IsGraphic(r) }

// quoteHidden puts the strings that need an escape in the one style that has them.
func quoteHidden(node *yaml.Node) {
	if strings.ContainsFunc(node.Value, hidden) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteHidden(child)
	}
}

func spellOut(data []byte) []byte {
	var safe bytes.Buffer
	for _, r := range string(data) {
		if hidden(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes()
}
