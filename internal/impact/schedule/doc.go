// Package schedule simulates kube-scheduler 1.34 with its default profile: its filters, its scores and its preemption.
//
// Build a [Cluster] with [New], change its nodes with Add, Remove, Relabel, Cordon and
// Close, and take pods off them with Evict. Save and Reset undo all that. Ask one of two questions:
//
//   - Does a pod fit, among the pods that are placed now? Check asks it of one node, and
//     Explain of all. Find, Place, PlaceAll and Unplace move the pod.
//   - Does a pod match, which is to say that it would fit if the node were drained?
//     Matches, MatchesAny and Mismatch ask that.
//
// Of the nodes that a pod fits, Pick returns the one that the scheduler would choose (score.go,
// preferences.go). For a pod that fits nowhere, FindVictims says which pods of lower priority
// it would preempt (preempt.go). The caller moves them.
//
// A [Launcher] adds nodes as an autoscaler does that sizes them to the pods, within [Limits] (launcher.go, options.go, demand.go).
//
// [Pod.Unknowns] lists what the simulation cannot judge. The scores leave out the images
// that nodes hold, and the default spread counts a controller's pods, not a Service's.
//
// # How it stays fast
//
//  1. Pods with the same constraints share one compiled copy of them (rules.go), and replicas are compiled once (pod.go).
//  2. Each node has a slot number, and the nodes that pass a selector or a set of
//     tolerations are a bit set of slots (filter.go, nodeset.go).
//  3. The pods that an affinity term or a spread constraint selects form a group (podgroup.go),
//     which is counted by topology domain as pods move (topology.go, counts.go).
//  4. A query tests one pod against those sets and counts, in the order of [Rule] (query.go).
//     It builds a [Reason] only when asked why (explain.go).
//
// A Cluster never modifies the objects that it is given, and is not safe for concurrent use.
package schedule
