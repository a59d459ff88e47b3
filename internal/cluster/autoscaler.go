package cluster

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// AutoscalerConfigMap is the name of the ConfigMap in which the cluster autoscaler reports on its node groups.
const AutoscalerConfigMap = "cluster-autoscaler-status"

const autoscalerUpdatedAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"

// AutoscalerGroup is a node group that the cluster autoscaler looks after, as it last reported.
type AutoscalerGroup struct {
	// Name is that of an Auto Scaling group or a scale set, or the URL of an instance group.
	Name string `json:"name"`
	// Target is how many machines the cloud has been asked for.
	Target int `json:"target"`
	Max    int `json:"max"`
	// Halted says that it adds no node for now: it is backing off after a failure, or finds the group or the cluster unhealthy.
	Halted bool `json:"halted,omitempty"`
	// Reported is zero if the status does not say when it was written.
	Reported time.Time `json:"reported,omitzero"`
}

// AutoscalerPods returns those that run the cluster autoscaler, or are to.
func AutoscalerPods(pods []*Pod) []*Pod {
	isAutoscaler := func(c corev1.Container) bool { return strings.Contains(c.Image, "cluster-autoscaler") }
	var found []*Pod
	for _, pod := range pods {
		if !PodFinished(pod) && slices.ContainsFunc(pod.Spec.Containers, isAutoscaler) {
			found = append(found, pod)
		}
	}
	return found
}

// AutoscalerNamespaces returns those that may hold an AutoscalerConfigMap. A managed autoscaler has no pod, and uses kube-system.
func AutoscalerNamespaces(pods []*Pod) []string {
	namespaces := []string{metav1.NamespaceSystem}
	for _, pod := range AutoscalerPods(pods) {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// ParseAutoscalerStatus returns the groups of an AutoscalerConfigMap. A status in neither of the known forms has none.
func ParseAutoscalerStatus(status *corev1.ConfigMap) []AutoscalerGroup {
	text, parse := status.Data["status"], parseYAMLStatus
	if strings.HasPrefix(strings.TrimSpace(text), textStatusHeading) {
		parse = parseTextStatus
	}
	groups, written := parse(text)
	// This is how Go prints a time, at times with a reading of the monotonic clock.
	written, _, _ = strings.Cut(cmp.Or(status.Annotations[autoscalerUpdatedAnnotation], written), " m=")
	reported, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", written) // Any other text gives zero.
	for i := range groups {
		groups[i].Reported = reported.UTC()
	}
	return groups
}

const (
	unhealthy = "Unhealthy"
	backoff   = "Backoff"
)

// parseYAMLStatus reads the form of 1.30 and later.
func parseYAMLStatus(text string) (groups []AutoscalerGroup, written string) {
	type health struct {
		Status                       string
		CloudProviderTarget, MaxSize int
	}
	var status struct {
		Time        string
		ClusterWide struct{ Health health }
		NodeGroups  []struct {
			Name    string
			Health  health
			ScaleUp struct{ Status string }
		}
	}
	if yaml.Unmarshal([]byte(text), &status) != nil {
		return nil, ""
	}
	for _, g := range status.NodeGroups {
		states := []string{status.ClusterWide.Health.Status, g.Health.Status, g.ScaleUp.Status}
		halted := slices.Contains(states, backoff) || slices.Contains(states, unhealthy)
		groups = append(groups, AutoscalerGroup{Name: g.Name, Target: g.Health.CloudProviderTarget, Max: g.Health.MaxSize, Halted: halted})
	}
	return groups, status.Time
}

const textStatusHeading = "Cluster-autoscaler status at "

var textStatusSizes = regexp.MustCompile(`cloudProviderTarget=(\d{1,9}) \(minSize=\d+, maxSize=(\d{1,9})\)`)

// parseTextStatus reads the form of 1.29 and earlier. The cluster's own lines come before the first group's name.
func parseTextStatus(text string) (groups []AutoscalerGroup, written string) {
	heading, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	var wholeCluster AutoscalerGroup
	group := &wholeCluster
	for line := range strings.Lines(body) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		value = strings.TrimSpace(value)
		switch key {
		case "Name":
			groups = append(groups, AutoscalerGroup{Name: value, Halted: wholeCluster.Halted})
			group = &groups[len(groups)-1]
		case "Health", "ScaleUp":
			group.Halted = group.Halted || strings.HasPrefix(value, unhealthy) || strings.HasPrefix(value, backoff)
			if sizes := textStatusSizes.FindStringSubmatch(value); sizes != nil {
				// The pattern lets only numbers through.
				group.Target, _ = strconv.Atoi(sizes[1])
				group.Max, _ = strconv.Atoi(sizes[2])
			}
		}
	}
	return groups, strings.TrimSuffix(strings.TrimSpace(strings.TrimPrefix(heading, textStatusHeading)), ":")
}
