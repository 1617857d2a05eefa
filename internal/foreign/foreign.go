// Package foreign fits the queue names and quotas of other schedulers to what Allot can state.
package foreign

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// maxNameBytes is the length of the longest name in a configuration.
const maxNameBytes = 63

// QueueName returns the name itself if a queue can have it. A dot or a leading @ becomes an underscore, and a long
// name ends in a hash.
func QueueName(name string) string {
	fitted := strings.ReplaceAll(name, ".", "_")
	if rest, marked := strings.CutPrefix(fitted, "@"); marked {
		fitted = "_" + rest
	}
	if len(fitted) > maxNameBytes {
		hash := sha256.Sum256([]byte(name))
		fitted = fmt.Sprintf("%s_%x", fitted[:maxNameBytes-9], hash[:4])
	}
	return fitted
}

// Quota reads a quantity in the protocol's unit. It rounds down, so that no limit grows. People write huge numbers for
// "no limit", and those come back as allotv1.MaxAmount.
func Quota(name, text string) (int64, error) {
	amount, err := allotv1.ParseAmount(name, text)
	if amount == allotv1.MaxAmount {
		return amount, nil
	}
	if err != nil {
		return 0, err
	}
	whole := resource.NewQuantity(amount, resource.DecimalSI)
	if name == allotv1.CPU {
		whole.SetMilli(amount)
	}
	if whole.Cmp(resource.MustParse(strings.TrimSpace(text))) > 0 {
		amount--
	}
	return amount, nil
}
