package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

const yamlStatus = `time: 2026-03-01 12:00:00.5 +0000 UTC
autoscalerStatus: Running
clusterWide:
  health: {status: Healthy, nodeCounts: {registered: {ready: 5}}}
nodeGroups:
- name: https://www.googleapis.com/compute/v1/web
  health: {status: Healthy, cloudProviderTarget: 2, minSize: 1, maxSize: 7}
  scaleUp: {status: NoActivity}
- name: spot
  health: {status: Healthy, cloudProviderTarget: 3, minSize: 0, maxSize: 9}
  scaleUp: {status: Backoff, backoffInfo: {errorCode: OutOfResource}}
`

const textStatus = `Cluster-autoscaler status at 2026-03-01 12:00:00.5 +0000 UTC m=+238.2:
Cluster-wide:
  Health:      Healthy (ready=5 unready=0 (resourceUnready=0) notStarted=0 registered=5)
               LastProbeTime:      2026-03-01 12:00:00 +0000 UTC m=+238.2
  ScaleUp:     NoActivity (ready=5 registered=5)

NodeGroups:
  Name:        https://www.googleapis.com/compute/v1/web
  Health:      Healthy (ready=2 unready=0 (resourceUnready=0) registered=2 cloudProviderTarget=2 (minSize=1, maxSize=7))
  ScaleUp:     NoActivity (ready=2 cloudProviderTarget=2)

  Name:        spot
  Health:      Healthy (ready=3 unready=0 registered=3 cloudProviderTarget=3 (minSize=0, maxSize=9))
  ScaleUp:     Backoff (ready=3 cloudProviderTarget=3)
`

func TestParseAutoscalerStatus(t *testing.T) {
	const web = "https://www.googleapis.com/compute/v1/web 2/7 "
	parse := func(text, updated string) (got []string) {
		status := &corev1.ConfigMap{Data: map[string]string{"status": text}}
		status.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/last-updated": updated}
		for _, g := range cluster.ParseAutoscalerStatus(status) {
			got = append(got, fmt.Sprintf("%s %d/%d %t %s", g.Name, g.Target, g.Max, g.Halted, g.Reported.Format("2006 15:04")))
		}
		return got
	}
	for form, text := range map[string]string{"YAML": yamlStatus, "text": textStatus} {
		for name, tc := range map[string]struct{ got, want []string }{
			"as it is": {parse(text, ""), []string{web + "false 2026 12:00", "spot 3/9 true 2026 12:00"}},
			"the annotation's time": {
				parse(text, "2026-03-01 14:30:00.123456789 +0100 CET"), []string{web + "false 2026 13:30", "spot 3/9 true 2026 13:30"},
			},
			"no time": {parse(text, "soon"), []string{web + "false 0001 00:00", "spot 3/9 true 0001 00:00"}},
			"an unhealthy cluster": {
				parse(strings.Replace(text, "Healthy", "Unhealthy", 1), ""), []string{web + "true 2026 12:00", "spot 3/9 true 2026 12:00"},
			},
		} {
			if !slices.Equal(tc.got, tc.want) {
				t.Errorf("%s, %s: got %q, want %q", form, name, tc.got, tc.want)
			}
		}
	}
	for _, text := range []string{
		"", "autoscalerStatus: Initializing", "Cluster-autoscaler status at noon:\nInitializing", "nodeGroups: 7", "{",
	} {
		if got := parse(text, ""); len(got) > 0 {
			t.Errorf("%q has the groups %q", text, got)
		}
	}
}

func TestAutoscalerNamespaces(t *testing.T) {
	pod := func(namespace, image string) *cluster.Pod {
		pod := &cluster.Pod{Spec: &corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
		pod.Namespace = namespace
		return pod
	}
	pods := []*cluster.Pod{pod("shop", "api"), pod("scaling", "example.com/autoscaling/cluster-autoscaler:v1.34.0")}
	if got := cluster.AutoscalerNamespaces(pods); !slices.Equal(got, []string{"kube-system", "scaling"}) {
		t.Errorf("got %q", got)
	}
}
