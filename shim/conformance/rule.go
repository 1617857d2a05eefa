package conformance

import allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"

// Rule is one thing that the protocol asks of a shim.
type Rule struct {
	Name string `json:"rule"`
	Text string `json:"text"`
}

// The rules that every message is held to.
var (
	helloRule    = Rule{"hello", "A session starts with one valid hello for protocol 1, whose epoch never falls."}
	sequenceRule = Rule{"sequence", "The sequence numbers of a session's batches rise from 1."}
	validRule    = Rule{"valid-facts", "Every fact meets the rules in the proto files."}
	orderRule    = Rule{"order", "In each session a shape comes before what names it, and a job before its tasks."}
	shapeRule    = Rule{"fixed-shapes", "A shape never changes."}
	refusalRule  = Rule{"refusal", "A refusal names a decision of this session that is in flight for its task, or 0."}

	standingRules = []Rule{helloRule, sequenceRule, validRule, orderRule, shapeRule, refusalRule}
)

// trials are the rules that have to be provoked. Each starts from where the last one left the shim.
var trials = []struct {
	Rule
	feature string
	run     func(*examiner) error
}{
	{Rule{"snapshot", "A shim sends a snapshot, and marks it complete."}, "", (*examiner).snapshot},
	{Rule{"unknown", "A decision of an unknown kind, or for a task that is gone, does not end the session."}, "", (*examiner).unknown},
	{Rule{"bind", "A bound task is reported as running on that node, or as gone, or is refused."}, "", (*examiner).bind},
	{Rule{"once", "A shim acts on a decision's id once."}, "", (*examiner).once},
	{Rule{"gang", "If a member of a gang cannot start, none does, and the others are refused."}, "", (*examiner).gang},
	{Rule{"reconnect", "A lost session, or a partition that is not found, is followed by a new session."}, "", (*examiner).reconnect},
	{Rule{"resync", "A new session's snapshot holds all that the last session knew."}, "", (*examiner).resync},
	{Rule{"fresh-ids", "Decision ids start again in each session."}, "", (*examiner).freshIDs},
	{Rule{"in-flight", "A snapshot shows a bind that is in flight, and the bind is still answered."}, "", (*examiner).inFlight},
	{Rule{"report-only", "An eviction that is only a report ends nothing."}, allotv1.FeatureEvict, (*examiner).reportOnly},
	{Rule{"evict", "A victim is reported as terminating or gone, or is refused."}, allotv1.FeatureEvict, (*examiner).evict},
	{Rule{"fencing", "After ABORTED, a shim comes back only with a higher epoch."}, "", (*examiner).fencing},
}
