package simulation

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Tour is the example that is played when nothing else is named.
const Tour = "tour"

//go:embed examples/*.yaml
var examples embed.FS

// Examples lists the built-in scenarios, the tour first.
func Examples() []string {
	names := []string{Tour}
	entries, _ := examples.ReadDir("examples") // It is compiled in.
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".yaml"); name != Tour {
			names = append(names, name)
		}
	}
	return names
}

// Example returns the text of a built-in scenario.
func Example(name string) ([]byte, error) {
	if !slices.Contains(Examples(), name) {
		return nil, fmt.Errorf("there is no example %q; there are %s", name, strings.Join(Examples(), ", "))
	}
	return examples.ReadFile(path.Join("examples", name+".yaml"))
}

// LoadExample reads a built-in scenario.
func LoadExample(name string) (File, error) {
	data, err := Example(name)
	if err != nil {
		return File{}, err
	}
	return Parse(name, data)
}
