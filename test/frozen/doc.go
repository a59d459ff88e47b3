// Package frozen holds later releases to what earlier ones wrote.
//
// A folder of testdata with pool files is one release: those files, a plan as JSON, and
// the calls that it made to the clouds. Making those calls again on the sandbox
// gives the marks, records and notes that users of that release have. A folder
// never changes. To add one, copy the newest one's YAML files, add to them what
// the release adds, and run
//
//	go test ./test/frozen -freeze FOLDER
//
// A folder named snapshot-VERSION holds a snapshot file of that version, with
// every kind of object, and the blockers of a drain in it. It never changes either.
// Nor does one named history-VERSION, which holds a cluster's history with every outcome and field.
package frozen
