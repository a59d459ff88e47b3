package impact

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// checkSharedDisks reports the pods that share a disk which attaches to one node at a time. The scheduler does not know that
// they must stay together, and a pod that it sends elsewhere never starts.
func (c *check) checkSharedDisks() {
	users := map[*corev1.PersistentVolume][]*affectedPod{}
	for _, p := range c.recreated {
		for _, volume := range p.Volumes() {
			if attachesToOneNode(volume) && !p.unschedulable && !slices.Contains(users[volume], p) {
				users[volume] = append(users[volume], p)
			}
		}
	}
	for volume, pods := range users {
		// If they run on several nodes today, the driver does not hold the volume to its access mode.
		if len(pods) < 2 || !all(pods, func(p *affectedPod) bool { return p.from == pods[0].from }) {
			continue
		}
		c.checkSharedDisk(volume, pods)
	}
}

func (c *check) checkSharedDisk(volume *corev1.PersistentVolume, pods []*affectedPod) {
	disk := "the ReadWriteOnce volume " + volume.Name
	if claim := volume.Spec.ClaimRef; claim != nil {
		disk = "the ReadWriteOnce claim " + claim.Name
	}
	under, stalled := map[*evictionLimit]int{}, false
	for _, p := range pods {
		limit := c.limits.of(p.Original)
		under[limit]++
		if limit != nil && under[limit] > limit.pods && p.group.Removal.Turn > 0 {
			message := fmt.Sprintf("a drain cannot finish: its evicted pod cannot attach %s until the others have left the node, "+
				"and %s lets only %s wait for that", disk, limit, plural.Count(limit.pods, "pod"))
			p.group.findings.add(v1.DrainStalls, p.workload, 0, message, "scale it to one replica for the change, or give each pod a volume of its own")
			stalled = true
		}
	}
	if stalled || keptTogether(pods) || c.countMatchingNodes(pods) < 2 {
		return
	}
	for _, p := range pods {
		p.report(v1.SharedDisk, "shares "+disk+" with other pods, and will not start if it lands on another node than they do",
			"give it a required pod affinity to them over "+corev1.LabelHostname+", or use a ReadWriteMany volume")
	}
}

// fileDrivers are parts of the names of the CSI drivers that mount a share, and attach nothing.
var fileDrivers = []string{"efs", "fsx", "s3", "nfs", "smb", "file", "cephfs", "fuse", "blob", "lustre"}

func attachesToOneNode(volume *corev1.PersistentVolume) bool {
	spec := &volume.Spec
	if !slices.Equal(spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
		return false
	}
	if spec.CSI != nil {
		return !slices.ContainsFunc(fileDrivers, func(part string) bool { return strings.Contains(spec.CSI.Driver, part) })
	}
	return spec.AWSElasticBlockStore != nil || spec.GCEPersistentDisk != nil || spec.AzureDisk != nil || spec.RBD != nil || spec.ISCSI != nil
}

// keptTogether reports whether required affinities over hosts tie all the pods to each other.
func keptTogether(pods []*affectedPod) bool {
	tied, loose := pods[:1:1], slices.Clone(pods[1:])
	for i := 0; i < len(tied); i++ {
		loose = slices.DeleteFunc(loose, func(p *affectedPod) bool {
			linked := follows(p.Object, tied[i].Object) || follows(tied[i].Object, p.Object)
			if linked {
				tied = append(tied, p)
			}
			return linked
		})
	}
	return len(loose) == 0
}

// follows reports whether a pod must run on the same host as another of its namespace.
func follows(pod, other *cluster.Pod) bool {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.PodAffinity == nil {
		return false
	}
	return slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(other.Labels))
	})
}

// countMatchingNodes returns how many nodes any of the pods could go to in the end state, at the most, without autoscaling.
func (c *check) countMatchingNodes(pods []*affectedPod) int {
	matches := func(node *schedule.Node) bool {
		return slices.ContainsFunc(pods, func(p *affectedPod) bool { return c.sim.Matches(p.Pod, node) })
	}
	count := len(lists.Filter(c.sim.Open(), matches))
	for _, g := range c.groups {
		most, zones := 0, g.match(matches).zones
		for _, d := range g.distributions {
			launched := 0
			for _, z := range zones {
				launched += d.initial[z]
			}
			most = max(most, launched)
		}
		if slices.ContainsFunc(pods, func(p *affectedPod) bool { return g.provisioner.match(p.Pod, nil) != never }) {
			most = len(g.removed) // Its pods will want about as many nodes as they have.
		}
		count += most
	}
	return count
}
