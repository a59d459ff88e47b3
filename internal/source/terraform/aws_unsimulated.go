package terraform

import (
	"context"
	"slices"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/source"
)

// This file is for the resources that can take nodes away and are not simulated. Such a change must not pass in silence.

const (
	awsFargateProfile = "aws_eks_fargate_profile"
	awsccNodeGroup    = "awscc_eks_nodegroup"
	oceanCluster      = "spotinst_ocean_aws"

	fargateProfileLabel = "eks.amazonaws.com/fargate-profile"
)

func readUnsimulated(_ context.Context, in *input, resources []Resource) []source.Change {
	var changes []source.Change
	for _, r := range resources {
		if harm := in.unsimulatedHarm(r); harm != "" {
			advice := "check it by hand, and then pass --nodes '" + r.Address + "=" + noNodes + "'"
			changes = append(changes, lacks(r.newChange(""), harm+", and that is not simulated; "+advice)...)
		}
	}
	return changes
}

// unsimulatedHarm returns what a change may do to pods, or "".
func (in *input) unsimulatedHarm(r Resource) string {
	switch {
	case r.Type == awsFargateProfile:
		name := r.Before.Get("fargate_profile_name")
		hasPods := slices.ContainsFunc(in.snapshot.Pods, func(pod *cluster.Pod) bool { return name.Is(pod.Labels[fargateProfileLabel]) })
		if r.Action.Deletes() && hasPods {
			return "EKS deletes the pods that run under this profile"
		}
	case r.Action.Deletes():
		return "its nodes go with it"
	case r.Action != Update:
	case r.Type == oceanCluster && r.After.Get("update_policy.should_roll").True() && changesOceanSettings(r):
		return "Ocean may roll the cluster's nodes"
	case r.Type == awsccNodeGroup && r.Changed("version", "release_version", "launch_template", "scaling_config", "labels", "taints"):
		return "EKS may roll, remove or relabel its nodes"
	}
	return ""
}
