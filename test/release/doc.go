// Package release installs the last commit as a user would, and runs it.
// Each way builds the whole program afresh, so "make dist-test" is not part of CI.
package release
