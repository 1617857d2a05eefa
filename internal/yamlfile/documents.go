package yamlfile

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Value is a part of a file that is not decoded yet, for files whose parts say what they are, as Kubernetes objects
// do. The zero Value is a null.
type Value struct {
	Position
	// decoder is shared by all values of a file, so that the limit on aliases holds for the whole of it.
	decoder *decoder
}

// Documents returns the documents of a file, leaving out empty ones. Errors call it name.
func Documents(name string, data []byte) ([]Value, error) {
	var values []Value
	if err := parse(name, data, func(root Value, _ int) error {
		values = append(values, root)
		return nil
	}); err != nil {
		return nil, err
	}
	return values, nil
}

// Decode reads the value into what into points to.
func (v Value) Decode(into any) error {
	if v.node == nil {
		return nil
	}
	return v.decoder.value(v.Position, reflect.ValueOf(into).Elem())
}

// Keys returns the values of a mapping.
func (v Value) Keys() (map[string]Value, error) {
	if v.node == nil || isNull(v.node) {
		return nil, nil
	}
	entries, err := v.decoder.merged(v.Position)
	keys := make(map[string]Value, len(entries))
	for _, e := range entries {
		keys[e.key] = Value{e.at, v.decoder}
	}
	return keys, err
}

// Items returns the values of a list.
func (v Value) Items() ([]Value, error) {
	if v.node == nil || isNull(v.node) {
		return nil, nil
	}
	defer func() { v.decoder.depth-- }()
	if err := v.decoder.enter(&v.Position); err != nil {
		return nil, err
	}
	if v.node.Kind != yaml.SequenceNode {
		return nil, mismatch(v.Position, "a list")
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = Value{v.item(i, node), v.decoder}
	}
	return items, nil
}
