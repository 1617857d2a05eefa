// Package partition is a stand-in.
package partition
import ("errors"; "github.com/allot-scheduler/allot/core/config"; v "github.com/allot-scheduler/allot/proto/allot/v1")
var ErrNotFound = errors.New("not found")
var Features []string
type Round struct{Decisions []*v.Decision; Settled bool; NextDeadline int64}
type Partition struct{name string; rev uint64; nodes []string; waiting []*v.Task; keep []*v.Fact}
func New(c config.Partition, h *v.Hello, r uint64) *Partition { return &Partition{name:c.Name, rev:r} }
func (p *Partition) Configure(config.Partition) {}
func (p *Partition) Apply(_ int64, f *v.Fact) *v.Rejection { p.keep=append(p.keep,f); if n:=f.GetNode(); n!=nil {p.nodes=append(p.nodes,n.Name)}; if t:=f.GetTask(); t!=nil&&t.Node=="" {p.waiting=append(p.waiting,t)}; return nil }
func (p *Partition) Schedule(int64) (r Round) { n:=min(len(p.waiting),2000); var b *v.Bind
 for i,t := range p.waiting[:n] { if b==nil||b.Job!=t.Job {b=&v.Bind{Job:t.Job}; r.Decisions=append(r.Decisions,&v.Decision{Kind:&v.Decision_Bind{Bind:b}})}; b.Assignments=append(b.Assignments,&v.Assignment{Task:t.Id,Node:p.nodes[i%len(p.nodes)]}) }
 p.waiting=p.waiting[n:]; r.Settled=len(p.waiting)==0; return }
func (p *Partition) Revision() uint64 {return p.rev}
func (p *Partition) Status() *v.PartitionStatus {return &v.PartitionStatus{Name:p.name}}
func (p *Partition) Check() error {return nil}
func (p *Partition) ListQueues(*v.ListQueuesRequest) (*v.ListQueuesResponse, error) {return &v.ListQueuesResponse{},nil}
func (p *Partition) ListNodes(*v.ListNodesRequest) (*v.ListNodesResponse, error) {return &v.ListNodesResponse{},nil}
func (p *Partition) ListJobs(*v.ListJobsRequest) (*v.ListJobsResponse, error) {return &v.ListJobsResponse{},nil}
func (p *Partition) Explain(*v.ExplainRequest) (*v.ExplainResponse, error) {return nil,ErrNotFound}
func (p *Partition) CheckFeasibility(*v.CheckFeasibilityRequest) (*v.CheckFeasibilityResponse, error) {return nil,ErrNotFound}
