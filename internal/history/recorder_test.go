package history

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	clienttesting "k8s.io/client-go/testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

func onCluster(t *testing.T, test func(t *testing.T, cluster *kubesim.Cluster)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := kubesim.New(awssim.New(awssim.Options{}), kubesim.Options{})
		defer cluster.Close()
		test(t, cluster)
	})
}

// record runs some work as one run on one pool, with a client of its own. Any warning fails the test.
func record(t *testing.T, cluster *kubesim.Cluster, name string, work func()) {
	r, pool := NewRecorder(Source{Command: "apply"}), v1.Identity{Cluster: "prod", Name: name}
	r.Begin(kube.New("sim", cluster.Client()), pool, Entry{})
	work()
	r.End(pool, Done, "")
	r.Close(func(event progress.Event) { t.Errorf("%+v", event) })
}

func wantEntries(t *testing.T, cluster *kubesim.Cluster, outcome Outcome, count int) []Listed {
	t.Helper()
	report, err := Read(t.Context(), kube.New("sim", cluster.Client()))
	if err != nil || len(report.Entries) != count || report.Entries[0].Outcome != outcome || report.Entries[count-1].Outcome != outcome {
		t.Fatalf("got %+v and %v; want %d that are %s", report, err, count, outcome)
	}
	return report.Entries
}

func TestAWriterThatComesBetweenLosesNothing(t *testing.T) {
	// The first patch creates the ConfigMap, and the second writes the entry.
	for _, before := range []int{1, 2} {
		onCluster(t, func(t *testing.T, cluster *kubesim.Cluster) {
			patches := 0
			cluster.SetHook(func(call kubesim.Call) error {
				if call.Verb == "patch" {
					if patches++; patches == before {
						cluster.SetHook(nil)
						record(t, cluster, "between", func() {})
					}
				}
				return nil
			})
			record(t, cluster, "web", func() { time.Sleep(time.Minute) })
			wantEntries(t, cluster, Done, 2)
		})
	}
}

func TestAnEntryOutlastsAnOutage(t *testing.T) {
	onCluster(t, func(t *testing.T, cluster *kubesim.Cluster) {
		cluster.SetHook(func(kubesim.Call) error { return apierrors.NewInternalError(errors.New("no leader")) })
		record(t, cluster, "web", func() {
			time.Sleep(time.Hour)
			cluster.SetHook(nil)
			time.Sleep(time.Hour)
			wantEntries(t, cluster, Running, 1)
		})
		if e := wantEntries(t, cluster, Done, 1)[0]; e.User != kubesim.User || e.Updated.Sub(e.Started) != 2*time.Hour {
			t.Errorf("got %+v", e)
		}
	})
}

func TestEachContextOfAClusterHasItsOwnUser(t *testing.T) {
	onCluster(t, func(t *testing.T, cluster *kubesim.Cluster) {
		r := NewRecorder(Source{Command: "apply"})
		for _, user := range []string{"shop", "batch"} {
			pool := v1.Identity{Cluster: "prod", Name: user}
			r.Begin(kube.New(user, signedIn{Interface: cluster.Client(), user: user}), pool, Entry{})
			r.End(pool, Done, "")
		}
		r.Close(func(event progress.Event) { t.Errorf("%+v", event) })
		for _, e := range wantEntries(t, cluster, Done, 2) {
			if e.User != e.Name {
				t.Errorf("%s was changed by %s", e.Name, e.User)
			}
		}
	})
}

// signedIn is a client that the API server knows by another name.
type signedIn struct {
	kubernetes.Interface
	user string
}

func (s signedIn) AuthenticationV1() authenticationclient.AuthenticationV1Interface {
	client := fake.NewClientset()
	client.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		review := &authenticationv1.SelfSubjectReview{}
		review.Status.UserInfo.Username = s.user
		return true, review, nil
	})
	return client.AuthenticationV1()
}

func TestAClusterThatNamesNoUser(t *testing.T) {
	t.Setenv("GITHUB_RUN_ID", "")
	t.Setenv("CI_JOB_URL", "https://me:hunter2@ci.example/jobs/7?token=hunter2")
	onCluster(t, func(t *testing.T, cluster *kubesim.Cluster) {
		cluster.Deny(kubesim.Permission{Verb: "create", Resource: "selfsubjectreviews"})
		record(t, cluster, "web", func() {})
		if e := wantEntries(t, cluster, Done, 1)[0]; e.User != "" || !strings.HasSuffix(e.Origin, "https://ci.example/jobs/7") {
			t.Errorf("got %+v", e)
		}
	})
}
