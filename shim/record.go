package shim

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Kind is a kind of fact.
type Kind uint8

// The kinds of fact that an author sets.
const (
	KindNode Kind = iota
	KindBudget
	KindQueue
	KindJob
	KindTask
	kindShape
	kindRefusal
	kindMark // The end of the snapshot.
)

// String is the name of the field of a Fact that carries this kind.
func (k Kind) String() string {
	return [...]string{"node", "budget", "queue", "job", "task", "shape", "refusal", "mark"}[k]
}

// maxFactBytes keeps the largest batch within what a core reads.
const maxFactBytes = 4 << 20

// encoding is a message as it travels, or the reason why it cannot. Facts are kept in this form: it is small, holds
// nothing for the collector to trace, and compares cheaply.
type encoding struct {
	bytes  string
	faulty bool // The bytes are the reason.
}

func encode(m proto.Message) encoding {
	var scratch [256]byte
	bytes, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(scratch[:0], m)
	if err != nil {
		return encoding{bytes: err.Error(), faulty: true}
	}
	if len(bytes) > maxFactBytes {
		return encoding{bytes: fmt.Sprintf("%d bytes is above the limit of %d for one fact", len(bytes), maxFactBytes), faulty: true}
	}
	return encoding{bytes: string(bytes)}
}

// record is one fact, and how far it has come towards the core.
type record struct {
	key  string
	body encoding
	// version changes whenever the fact has to be sent again.
	version uint64
	// owner is the *job, *task or *shape that the record is part of, if any.
	owner any
	links[record]
	kind Kind
	// queued says that it is in the outbox, and sent that this session has carried some version of it.
	queued, sent bool
	// joined keeps a batch from closing just before it.
	joined bool
	// gone turns the record into the fact that deletes it. A key that comes back gets a new record, so that
	// coalescing never loses a deletion.
	gone bool
}

func (r *record) link() *links[record] { return &r.links }

// enqueue has a changed record sent. One that already waits keeps its place, so constant change cannot starve it.
func (c *Client) enqueue(r *record) {
	c.serial++
	r.version, r.joined = c.serial, c.gathering > 0 || r.kind == kindRefusal
	if c.session != nil {
		c.session.push(r)
	}
}

// dequeue takes back a change that has not left.
func (c *Client) dequeue(r *record) {
	if c.session != nil {
		c.session.remove(r)
	}
}

// bury has a record's deletion sent after all that came before, if the core has heard of it.
func (c *Client) bury(r *record) {
	c.dequeue(r)
	r.gone, r.body = true, encoding{}
	if r.sent {
		c.enqueue(r)
	}
}
