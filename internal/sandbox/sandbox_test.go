package sandbox_test

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
)

func start(t *testing.T) *sandbox.Server {
	t.Helper()
	server, err := sandbox.Start(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func TestExportsPointAtLoopbackAndClearOverrides(t *testing.T) {
	exports, unset, _ := strings.Cut(start(t).Exports(), "unset ")
	if !strings.Contains(exports, "export AWS_ENDPOINT_URL=http://127.0.0.1:") || !strings.Contains(exports, "export AWS_EC2_METADATA_DISABLED=true\n") {
		t.Errorf("exports:\n%s", exports)
	}
	if !strings.Contains(exports, "export POOLWRIGHT_GOOGLE_ENDPOINT=http://127.0.0.1:") || !strings.Contains(unset, "GOOGLE_APPLICATION_CREDENTIALS") {
		t.Errorf("Google's clients could leave the sandbox:\n%sunset %s", exports, unset)
	}
	if !strings.Contains(exports, "export KUBECONFIG="+os.DevNull+"\n") {
		t.Errorf("a real cluster could be reached:\n%s", exports)
	}
	if !strings.Contains(unset, "AWS_ENDPOINT_URL_EC2") || !strings.Contains(unset, "AWS_PROFILE") {
		t.Errorf("unset: %s", unset)
	}
}

func TestABusyPortIsExplained(t *testing.T) {
	address, _ := url.Parse(start(t).URL)
	port, _ := strconv.Atoi(address.Port())
	if _, err := sandbox.Start(port); err == nil || !strings.Contains(err.Error(), "choose another port") {
		t.Errorf("got %v", err)
	}
}

func TestACallCancelledDuringLatencyDoesNoWork(t *testing.T) {
	var traffic sandbox.Traffic
	traffic.SetLatency(time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := traffic.Do(ctx, sandbox.Call{}, func() error { return errors.New("the work ran") })
	if !errors.Is(err, context.Canceled) || !errors.Is(traffic.Calls()[0].Err, context.Canceled) {
		t.Errorf("got %v and the log %v", err, traffic.Calls())
	}
}
