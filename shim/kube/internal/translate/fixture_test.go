package translate

import (
	"testing"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

var namespaces = func() corelisters.NamespaceLister {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for name, team := range map[string]string{"home": "a", "lab": "a", "shop": "b"} {
		_ = store.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team}}})
	}
	return corelisters.NewNamespaceLister(store)
}()

func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func parsePod(t testing.TB, text string) *corev1.Pod {
	t.Helper()
	pod := parse[corev1.Pod](t, text)
	pod.Namespace = "home"
	return pod
}

// translateWaiting also checks that the core would accept the shape, and that trimming the pod changes nothing.
func translateWaiting(t *testing.T, pod *corev1.Pod) (*allotv1.Shape, string) {
	t.Helper()
	shape, pin := Waiting(pod, namespaces)
	checkShape(t, shape, pod, func(trimmed *corev1.Pod) *allotv1.Shape {
		shape, _ := Waiting(trimmed, namespaces)
		return shape
	})
	return shape, pin
}

func translatePlaced(t *testing.T, pod *corev1.Pod) *allotv1.Shape {
	t.Helper()
	shape := Placed(pod, namespaces)
	checkShape(t, shape, pod, func(trimmed *corev1.Pod) *allotv1.Shape { return Placed(trimmed, namespaces) })
	return shape
}

func checkShape(t *testing.T, shape *allotv1.Shape, pod *corev1.Pod, again func(*corev1.Pod) *allotv1.Shape) {
	t.Helper()
	sent := proto.CloneOf(shape)
	sent.Id = 1
	if err := protovalidate.Validate(sent); err != nil {
		t.Errorf("the core would refuse the shape: %v", err)
	}
	trimmed := pod.DeepCopy()
	for _, when := range []string{"once", "twice"} {
		_, _ = Trim(trimmed)
		if got := again(trimmed); !proto.Equal(got, shape) {
			t.Errorf("trimmed %s, the pod gives\n%v\nand whole\n%v", when, got, shape)
		}
	}
}

func expect[M proto.Message](t *testing.T, got M, text string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(got, want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}
