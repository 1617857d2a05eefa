package kube

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

const (
	rejectedReason = "Rejected"
	// notAsking keeps a pod's owner from waiting for a node that nobody has asked for.
	notAsking = "other pods of its job ask for nodes, and more nodes would not start this one"
)

// verdict is what some pods' PodScheduled condition should say.
type verdict struct {
	reason, message string
	// gist is the message less what drifts, and fixed the parts of it that may hold digits and do not drift.
	gist  []string
	fixed []string
	// compared is the last message that was compared, with the answer. A job's pods mostly carry the same one.
	compared string
	alike    bool
}

// verdicts returns what a decision means for the pods that ask for nodes, and for the others.
func verdicts(decision *allotv1.Waiting) (asking, quiet *verdict) {
	if decision == nil {
		return nil, nil
	}
	message, blockers := decision.GetReason().GetMessage(), decision.GetReason().GetBlockers()
	asking = newVerdict(corev1.PodReasonUnschedulable, message, blockers)
	if decision.WantsNodes > 0 {
		message = strings.TrimSuffix(message, ".") + "; " + notAsking
	}
	return asking, newVerdict(reasonOf(blockers), message, blockers)
}

// reasonOf names the first blocker: BLOCKER_KIND_QUEUE_MAX is QueueMax.
func reasonOf(blockers []*allotv1.Blocker) string {
	if len(blockers) == 0 {
		return "Waiting"
	}
	name, known := strings.CutPrefix(blockers[0].Kind.String(), "BLOCKER_KIND_")
	if !known {
		return "Waiting" // A newer core's.
	}
	var reason strings.Builder
	for word := range strings.SplitSeq(name, "_") {
		reason.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return reason.String()
}

func newVerdict(reason, message string, blockers []*allotv1.Blocker) *verdict {
	v := &verdict{reason: reason, message: message, gist: gist(message)}
	if blockers == nil {
		v.fixed = []string{spaced(message)}
	}
	said := spaced(message)
	for _, b := range blockers {
		parts := []string{b.Queue, b.Resource, b.Detail, allotv1.FormatAmount(b.Resource, b.Limit)}
		for _, exclusion := range b.Exclusions {
			parts = append(parts, exclusion.Constraint)
		}
		for _, part := range parts {
			if part != "" && part != "0" && strings.Contains(said, spaced(part)) {
				v.fixed = append(v.fixed, spaced(part))
			}
		}
	}
	return v
}

// driftedFrom reports whether a message gives the same cause, and differs at most in counts, amounts in use and
// examples. It judges by the text alone, because that is all that is left of an earlier leader's verdict.
func (v *verdict) driftedFrom(message string) bool {
	if message != v.compared {
		said := spaced(message)
		v.compared = message
		v.alike = slices.Equal(gist(message), v.gist) &&
			!slices.ContainsFunc(v.fixed, func(part string) bool { return !strings.Contains(said, part) })
	}
	return v.alike
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;:()"`, r) })
}

// spaced writes a text so that one is found in another only as whole words.
func spaced(text string) string {
	return " " + strings.Join(words(strings.TrimSuffix(text, ".")), " ") + " "
}

// gist drops the words with a digit, which generated names nearly all have too, and the endings that follow a count.
func gist(message string) []string {
	kept := slices.DeleteFunc(words(message), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	for i, word := range kept {
		kept[i] = strings.TrimRight(word, "s.")
	}
	return kept
}
