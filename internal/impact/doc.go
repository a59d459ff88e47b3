// Package impact works out what a change of nodes does to the workloads that run on
// them. It reads a snapshot of the cluster, does no I/O, and knows no cloud.
//
// [Check] judges a whole change before it starts. [CheckFit] answers a narrower
// question during a rollout: could these nodes be drained now? Both simulate a drain
// with drain.go, and place pods with package schedule, which holds the scheduler's rules.
// [Settle] judges nothing: it says where the pods are likely to end, for the figures of a plan.
//
// # The steps of Check
//
//  1. Divide the nodes of each group into removed and kept, and collect the affected
//     pods: those on removed nodes, and those on nodes whose labels or taints change (check.go).
//  2. Predict each group's new nodes (prediction.go). The caller's template nodes are
//     only estimates, so the group's present nodes, called sample nodes, correct their
//     resources (allocatable.go) and add the labels that others set (labels.go).
//  3. Check what does not depend on placement: version skew (versionskew.go), the drain
//     rules and what an eviction loses (disruption.go), disruption budgets (budgets.go) and the
//     operators that work around them (operators.go), and pods that are slow to go (slowdrain.go).
//  4. Remove and relabel the nodes in the simulated cluster (simulate.go).
//  5. Add an empty new node for each machine type and zone (emptynodes.go). A pod that
//     matches no node, even an empty one, is unschedulable (match.go). The same nodes
//     serve daemonsets.go, cloudname.go, shareddisks.go and architecture.go. So does idle.go, for the workloads that
//     have no pod now. An evicted pod has become its replacement by here (package replacement), and
//     recreation.go asks whether that is made and admitted (package admission, webhooks.go, statefulsets.go).
//     The new machines may lack builds of images (images.go), types of disk (disktypes.go) or addresses (addresses.go).
//  6. Place the other pods all together, to see whether there is room (capacity.go). A pod
//     that finds none preempts lower ones, which look for places in turn (preemption.go).
//  7. Start again from today, and play the drains in their order (rollout.go), within
//     the budgets (limits.go), to see whether the end state can be reached (stalls.go).
//
// Until the end, findings name workloads. Then they get their top owners' names (owners.go).
//
// # What cannot be known
//
// The cloud chooses the machine type of a new node, and the zones of the nodes that
// do not divide evenly (zones.go). Some labels and resources of new nodes are uncertain.
// One choice of all these is a scenario (scenario.go). The scheduler's order is not known
// either, so each scenario gets several trials, each in a random order and with the scheduler's own
// scores (trial.go).
//
// Pods are safe if every trial places them. They are blocked if even in the most favourable
// scenario no trial does, or few do (shortage.go). Anything between is reported as
// not-simulated, with what it depends on (certainty.go). One exception: if a change alters
// the machine types, the worst of them counts, since the change itself brings that risk.
//
// # Nodes that are sized to the pods
//
// A group with a [Provisioner] is the other way round: its autoscaler picks the machine type and the zone to suit
// the pods, so there is nothing to predict. provisioner.go launches its nodes, sized.go matches pods to it, and sizedroom.go
// has its part in the trials. batches.go says which pods it sees together, and droppedterms.go which it gives up on.
//
// # Adding a finding
//
// Declare its code in api/v1 and rank it in codeOrder. Write a method of check in a
// file of its own, which calls affectedPod.report or findingSet.add, and call it from
// Check at the step where the simulated cluster is in the state that it needs. If it
// reads a new field of a pod, make sure that cluster.Slim keeps that field.
package impact
