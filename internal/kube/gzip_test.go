package kube_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/poolwright/poolwright/internal/kube"
)

// stallingReply is a compressed list of pods that stalls halfway, until it is resumed.
type stallingReply struct {
	halves                  [2]*bytes.Reader
	stalled, resume, closed chan struct{}
	stall, close            sync.Once
}

func newStallingReply(pods int) *stallingReply {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: make([]corev1.Pod, pods)}
	for i := range list.Items {
		list.Items[i].Name = fmt.Sprint("web-", i)
	}
	plain, _ := runtime.Encode(protobuf.NewSerializer(nil, nil), list)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	first := bytes.NewReader(packed.Next(packed.Len() / 2))
	return &stallingReply{
		halves:  [2]*bytes.Reader{first, bytes.NewReader(packed.Bytes())},
		stalled: make(chan struct{}), resume: make(chan struct{}), closed: make(chan struct{}),
	}
}

func (r *stallingReply) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Accept-Encoding") != "gzip" {
		return nil, fmt.Errorf("asked for the encoding %q", request.Header.Get("Accept-Encoding"))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Encoding": {"gzip"}}, Body: r}, nil
}

func (r *stallingReply) Read(into []byte) (int, error) {
	if r.halves[0].Len() > 0 {
		return r.halves[0].Read(into)
	}
	r.stall.Do(func() { close(r.stalled) })
	<-r.resume
	select {
	case <-r.closed:
		return 0, io.ErrClosedPipe
	default:
		return r.halves[1].Read(into)
	}
}

func (r *stallingReply) Close() error {
	r.close.Do(func() { close(r.closed) })
	return nil
}

func TestAListThatIsCancelledMidwayHarmsNoOther(t *testing.T) {
	const pods = 2000
	listUntilStalled := func(ctx context.Context, reply *stallingReply) <-chan error {
		client, err := kube.ForConfig("test", &rest.Config{Host: "http://127.0.0.1", Transport: reply})
		if err != nil {
			t.Fatal(err)
		}
		result := make(chan error, 1)
		go func() {
			got, err := client.Pods(ctx)
			if err == nil && len(got) != pods {
				err = fmt.Errorf("got %d pods", len(got))
			}
			result <- err
		}()
		select {
		case <-reply.stalled:
		case err := <-result:
			t.Fatalf("the list ended before its reply did: %v", err)
		}
		return result
	}
	cancelled, other := newStallingReply(pods), newStallingReply(pods)
	ctx, cancel := context.WithCancel(t.Context())
	ofCancelled := listUntilStalled(ctx, cancelled)
	cancel()
	<-cancelled.closed
	ofOther := listUntilStalled(t.Context(), other)

	close(cancelled.resume)
	if err := <-ofCancelled; err == nil {
		t.Error("the cancelled list got no error")
	}
	close(other.resume)
	if err := <-ofOther; err != nil {
		t.Errorf("the other list failed: %v", err)
	}
}
