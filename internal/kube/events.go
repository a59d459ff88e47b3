package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// maxEvents is how many of an object's events are worth showing.
const maxEvents = 4

// LastEvents returns the latest events of a pod, or else of a workload's controllers, oldest first.
// They only explain a failure, so it returns none if they cannot be read.
func (c *Client) LastEvents(ctx context.Context, workload, pod string) []string {
	selector := fields.Set{"reason": "FailedCreate"}
	namespace, name, _ := strings.Cut(pod, "/")
	if pod == "" {
		_, key, _ := strings.Cut(workload, "/")
		namespace, name, _ = strings.Cut(key, "/")
	} else {
		selector = fields.Set{"involvedObject.kind": "Pod", "involvedObject.name": name}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := c.client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String(), Limit: pageSize})
	if err != nil || name == "" {
		return nil
	}
	// A Deployment's pods are made by a ReplicaSet, whose name begins with the Deployment's.
	events := slices.DeleteFunc(list.Items, func(e corev1.Event) bool {
		return e.InvolvedObject.Name != name && (pod != "" || !strings.HasPrefix(e.InvolvedObject.Name, name+"-"))
	})
	slices.SortStableFunc(events, compareEvents)
	var lines []string
	for _, event := range events[max(len(events)-maxEvents, 0):] {
		lines = append(lines, event.Reason+": "+strings.Join(strings.Fields(event.Message), " "))
	}
	return lines
}

// compareEvents goes by whole seconds, which is all that the kubelet gives, and then by the order of the writes.
func compareEvents(a, b corev1.Event) int {
	written, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // 0 if they cannot be compared.
	return cmp.Or(cmp.Compare(lastSeen(a).Unix(), lastSeen(b).Unix()), written)
}

func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case event.LastTimestamp.IsZero():
		return event.EventTime.Time
	default:
		return event.LastTimestamp.Time
	}
}

// NodeEvent is something that has happened to a node.
type NodeEvent struct {
	// Node and UID are both needed for kubectl describe to show it.
	Node string
	UID  types.UID
	At   time.Time
	// Reason is a word in CamelCase.
	Reason, Message string
	Warning         bool
}

// CreateNodeEvent tries once. The events of what has no namespace belong in the default one.
func (c *Client) CreateNodeEvent(ctx context.Context, event NodeEvent) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	eventType, at := corev1.EventTypeNormal, metav1.NewTime(event.At)
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	_, err := c.client.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "poolwright-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: event.Node, UID: event.UID},
		Source:         corev1.EventSource{Component: "poolwright"},
		Type:           eventType, Reason: event.Reason, Message: event.Message, FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil {
		return c.explain("create events in "+metav1.NamespaceDefault, err)
	}
	return nil
}
