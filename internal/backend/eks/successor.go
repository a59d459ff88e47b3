package eks

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/lineage"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
)

func successor(resolved backend.Desired, old []backend.Observed) backend.Desired {
	w := new(*resolved.Native.(*wanted))
	w.successor, w.image, w.copyFrom = true, w.newGroupImage, scaling.PredecessorName(old)
	w.lineage = lineage.Successor(old, func(g *group) bool {
		sameTemplate := w.external == nil && g.version != nil && g.version.TemplateName == w.templateName()
		return sameTemplate || g.name == g.metadata.lineage.Name(w.doc.Spec.CloudName, maxGroupName)
	})
	want := w.desired()
	want.Notes = resolved.Notes
	return want
}

// noSuccessor says why no new group can be what the live one is to become, or returns "".
func (w *wanted) noSuccessor() string {
	if w.image.version != w.newGroupImage.version {
		return fmt.Sprintf("the node group is to run Kubernetes %s, and EKS makes a new one only at the cluster's version, %s",
			w.image.version, w.newGroupImage.version)
	}
	if fault, refused := errors.AsType[v1.Fault](w.newGroupErr); refused {
		return fmt.Sprintf("a new node group cannot have its %s: %s", fault.Path, fault.Cause)
	}
	return ""
}

// inheritSettings gives a successor its predecessor's warm pool, and the labels and taints that the file ignores.
func inheritSettings(input *eks.CreateNodegroupInput, old *group) {
	input.WarmPoolConfig = old.WarmPoolConfig
	input.Taints = append(input.Taints, taintList(lists.Without(old.taints(), old.ownTaints()))...)
	for key, value := range old.Labels {
		if key != v1.PoolLabel && old.ignoresLabel(key) {
			input.Labels[key] = value
		}
	}
}

func (w *wanted) asSuccessor() scaling.Successor {
	return scaling.Successor{Tags: w.doc.Spec.Tags, Ignored: w.doc.Spec.Ignore.Tags}
}

func (n *nodeGroup) PendingCarryOver() (string, scaling.Successor) {
	if n.want == nil {
		return "", scaling.Successor{}
	}
	return n.last.metadata.copyFrom, n.want.asSuccessor()
}

func (n *nodeGroup) FinishCarryOver(ctx context.Context) error {
	if err := n.replaceEarlyInstances(ctx); err != nil {
		return err
	}
	m := n.last.metadata
	m.copyFrom = ""
	return n.b.writeMetadata(ctx, n.last, n.want, m)
}

// replaceEarlyInstances has the rollout replace what a successor launched without its predecessor's hooks and tags.
// EKS creates no group with an upper bound of 0, so an autoscaler can grow it until StopGrowth.
func (n *nodeGroup) replaceEarlyInstances(ctx context.Context) error {
	asg, err := n.Read(ctx)
	if err != nil || asg.Checkpoint == nil || len(asg.ActiveInstances()) == 0 {
		return err
	}
	marked := asg.Checkpoint.ForRollout()
	if marked.ReplacementMark, err = n.MarkForReplacement(ctx, asg.ActiveInstances()); err != nil {
		return err
	}
	return n.SaveCheckpoint(ctx, marked)
}
