// Package frozen holds later releases to what earlier ones wrote. No file of testdata ever changes.
//
// # Releases
//
// The folders first and second are each one release, recorded by its own code on the sandbox.
//
//   - before.yaml, pools.yaml, plan.json and the .jsonl files are pool files, a plan, and the calls made to the clouds with
//     no cluster. Making those calls again gives the marks, metadata and checkpoints that users of that release have.
//   - rollouts/BACKEND-STATE.txtar is one unfinished rollout: its files, its calls to the clouds, its checkpoints as they
//     were read then, and the cluster's objects but for events. Those hold the record and its Secret, the approvals, the
//     history, the Lease and the edited nodes. This release must read all that, and end the rollout with no harm.
//   - prices is a price cache, and costs.json what it gives with no price service.
//
// The first release recorded no rollouts and had no prices. The folder first-with-cluster was made later: the program was
// built from that release's commit, 18f553d, run against the second release's simulated clouds and cluster on loopback, and
// killed in mid-roll. Its files have no edits but the Lease's holder. Their checkpoints are as the second release reads them.
//
// In every recording, the user, host and process are replaced by fixed ones, and no drain by a cloud gets anywhere.
//
// To add a release, copy the newest one's two YAML files, add to them what the release adds, and run
//
//	go test ./test/frozen -run Freeze -freeze FOLDER
//	go test ./internal/controller -run EarlierReleasesResources -freeze FOLDER
//
// The second command records resources with their claims and statuses, in the controller's own testdata.
//
// # Formats
//
// These hold what no one run would write.
//
//   - snapshot-VERSION is a snapshot file with every kind of object, and the blockers of a drain in it.
//     That of version 2 is the one of version 1 with Karpenter's Lease, written by the second release.
//   - history-VERSION is a cluster's history with every outcome and field.
//   - record-VERSION has rollouts' records with every field. They were written as JSON, and not recorded.
package frozen
