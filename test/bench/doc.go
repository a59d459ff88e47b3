// Package bench measures the built program beside what its users run today. It
// needs the build tag "peer" and the rig in test/rig:
//
//	go test -tags peer -run '^$' -bench . -timeout 60m ./test/bench
//
// The program is built by release/build, unless POOLWRIGHT_BINARY holds the full
// path of one. A benchmark fails if the work was not done, and never for being slow.
package bench
