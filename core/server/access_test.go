package server

import (
	"context"
	"os"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ct "github.com/allot-scheduler/allot/internal/coretest"
	"github.com/allot-scheduler/allot/internal/mtls"
	"github.com/allot-scheduler/allot/internal/pki/pkitest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func restricted(identity *mtls.Identity) *Server {
	s := New(twoPartitions(), zap.NewNop())
	s.Restrict(Access{Identity: identity, Shims: map[string][]string{"shim": {"default"}}, Readers: []string{"reader"}})
	return s
}

func as(identity *mtls.Identity) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithTransportCredentials(identity.Credentials()), grpc.WithAuthority(pkitest.Host)}
}

func query(ctx context.Context, core ct.Core) error {
	_, err := core.ListPartitions(ctx, &allotv1.ListPartitionsRequest{})
	return err
}

// greet is the status of a hello. A refusal can overtake the send, and then only a receive tells its cause.
func greet(t *testing.T, core ct.Core, hello *allotv1.Hello) error {
	shim := core.Connect(t)
	if err := shim.Hello(hello); status.Code(err) != codes.Unknown {
		return err
	}
	return shim.End()
}

func TestEachRoleMayDoOnlyItsOwnPart(t *testing.T) {
	authority := pkitest.New(t)
	s := restricted(authority.Identity("core"))
	s.Join([]string{"127.0.0.1:0"})
	address := ct.Serve(t, s.Serve).Conn.Target()
	const yes, no = codes.OK, codes.PermissionDenied
	for name, want := range map[string][4]codes.Code{
		"shim":     {no, yes, no, no},
		"reader":   {yes, no, no, no},
		"core":     {yes, no, no, codes.InvalidArgument},
		"stranger": {no, no, no, no},
	} {
		core := ct.Dial(t, address, as(authority.Identity(name))...)
		claims, err := allotv1.NewReplicaServiceClient(core.Conn).Follow(t.Context(), &allotv1.FollowRequest{})
		if err == nil {
			_, err = claims.Recv()
		}
		got := [4]codes.Code{
			status.Code(query(t.Context(), core)),
			status.Code(greet(t, core, &allotv1.Hello{})),
			status.Code(greet(t, core, &allotv1.Hello{Partition: "other"})),
			status.Code(err),
		}
		if got != want {
			t.Errorf("%s querying, serving its partition, serving another and following: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyTheAuthoritysCertificatesConnect(t *testing.T) {
	authority, other := pkitest.New(t), pkitest.New(t)
	core := ct.Serve(t, restricted(authority.Identity("core")).Serve)
	expectStatus(t, query(t.Context(), core), codes.Unavailable, "")

	forged := other.Write(t.TempDir(), "reader")
	forged.CA = authority.Write(t.TempDir(), "reader").CA
	expectStatus(t, query(t.Context(), ct.Dial(t, core.Conn.Target(), as(other.Load(forged))...)), codes.Unavailable, "")

	misnamed := append(as(authority.Identity("reader")), grpc.WithAuthority("elsewhere.test"))
	expectStatus(t, query(t.Context(), ct.Dial(t, core.Conn.Target(), misnamed...)), codes.Unavailable, "not elsewhere.test")
}

func TestCertificatesRotateUnderASession(t *testing.T) {
	old, fresh := pkitest.New(t), pkitest.New(t)
	coreDir, readerDir := t.TempDir(), t.TempDir()
	coreFiles := old.Write(coreDir, "core")
	core := ct.Serve(t, restricted(old.Load(coreFiles)).Serve, as(old.Identity("shim"))...)
	shim, reader := core.Open(t, &allotv1.Hello{}), old.Load(old.Write(readerDir, "reader"))
	read := func() error { return query(t.Context(), ct.Dial(t, core.Conn.Target(), as(reader)...)) }

	fresh.Write(coreDir, "core")
	expectStatus(t, read(), codes.Unavailable, "unknown authority")
	fresh.Write(readerDir, "reader")
	expectStatus(t, read(), codes.OK, "")
	// Half way through a replacement the files do not match.
	if err := os.WriteFile(coreFiles.Key, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expectStatus(t, read(), codes.OK, "")
	expectBound(t, shim.Settle(oneTask("a")...), "t")
}

func TestTheReadersListenerOpensNoSession(t *testing.T) {
	core := ct.Serve(t, restricted(pkitest.New(t).Identity("core")).ServeReaders)
	expectStatus(t, query(t.Context(), core), codes.OK, "")
	expectStatus(t, greet(t, core, &allotv1.Hello{}), codes.Unimplemented, "SchedulerService")
}

func TestASessionPastTheLimitIsRefused(t *testing.T) {
	s, core := start(t)
	var first *ct.Shim
	for range maxSessions {
		first = core.Connect(t)
	}
	ct.Eventually(t, "the streams are open", func() bool { return s.sessions.Load() == maxSessions })
	expectStatus(t, core.Connect(t).End(), codes.ResourceExhausted, "limit of 512 sessions")
	first.Cut()
	ct.Eventually(t, "there is room again", func() bool { return greet(t, core, &allotv1.Hello{}) == nil })
}
