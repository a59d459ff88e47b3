package cluster

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// KarpenterLeaseName is the default name of the Lease by which Karpenter elects its leader, in whichever namespace.
const KarpenterLeaseName = "karpenter-leader-election"

// LeaseFault says why a Lease shows no leader at work. It is "" if it shows one.
type LeaseFault string

// The faults.
const (
	LeaseMissing LeaseFault = "missing"
	// LeaseLapsed is for one that has been released, or is no longer renewed.
	LeaseLapsed LeaseFault = "lapsed"
)

// leaseLapsesAfter is far longer than the 15 seconds of Karpenter's Lease, since its holder's clock is not ours.
const leaseLapsesAfter = 2 * time.Minute

// LeaseFaultOf judges the Leases of one name, of which any may be the one in use.
func LeaseFaultOf(leases []*coordinationv1.Lease, now time.Time) LeaseFault {
	fault := LeaseMissing
	for _, lease := range leases {
		renewed := lease.Spec.RenewTime
		if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && renewed != nil && now.Sub(renewed.Time) < leaseLapsesAfter {
			return ""
		}
		fault = LeaseLapsed
	}
	return fault
}
