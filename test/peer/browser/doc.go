// Package browser opens the HTML reports in Chromium. Its tests need the build tag "peer", and chromium on PATH or in $CHROMIUM:
//
//	go test -tags peer ./test/peer/browser -screenshots DIR   # also saves each page at each width, light and dark; give a full path
//	go test -tags peer ./test/peer/browser -run Readme -update  # makes docs/report.png again
//	go test -tags peer ./test/peer/browser -run '^$' -bench .
package browser
