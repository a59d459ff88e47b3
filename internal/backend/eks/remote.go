package eks

import (
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// This file carries a group's remote access over to its successor. EKS takes it
// only for a group with no template, and deletes its security group with the group.

// keepsRemoteAccess reports a pool whose successor can be given the live group's remote access.
func (w *wanted) keepsRemoteAccess() bool {
	return w.live != nil && w.live.RemoteAccess != nil && w.doc.Spec.EKS.SSHKeyName != "" && !w.needsTemplate()
}

// needsTemplate reports whether the pool has settings that only a launch template can hold.
func (w *wanted) needsTemplate() bool {
	spec, a := &w.doc.Spec, w.doc.Spec.EKS
	plain := v1.NewWorkerPool(w.doc.Name, v1.PoolSpec{
		Disk: v1.Disk{SizeGiB: spec.Disk.SizeGiB},
		EKS: &v1.EKS{AWS: v1.AWS{
			Region: a.Region, AccountID: a.AccountID, Profile: a.Profile, RoleARN: a.RoleARN,
			Subnets: a.Subnets, Image: a.Image, Bootstrap: a.Bootstrap, SSHKeyName: a.SSHKeyName,
		}},
	})
	plain.Default()
	return !spec.HasManagedImage() || len(w.UserData.Reveal()) > 0 || !equality.Semantic.DeepEqual(plain.Spec.Disk, spec.Disk) ||
		!equality.Semantic.DeepEqual(plain.Spec.EKS.AWS, a.AWS)
}

// losesRemoteAccess reports whether a successor would have an SSH key, but not the rule that lets SSH in.
func (w *wanted) losesRemoteAccess() bool {
	return w.live != nil && w.live.RemoteAccess != nil && !w.keepsRemoteAccess() && (w.external != nil || w.doc.Spec.EKS.SSHKeyName != "")
}

// checkRemoteAccess refuses to lose that rule, unless the pool has security groups that may hold another.
func (w *wanted) checkRemoteAccess() error {
	if !w.losesRemoteAccess() || w.external != nil || len(w.doc.Spec.EKS.SecurityGroups) > 0 {
		return nil
	}
	return v1.Fault{
		Path: v1.Path{"spec", "eks", "sshKeyName"},
		Cause: "this change needs a launch template, and EKS gives such a group no remoteAccess, " +
			"so the rule that lets SSH in would be lost",
		Fix: "add a group that allows SSH to securityGroups, or remove this field",
	}
}
