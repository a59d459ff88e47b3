# The linters and peers are installed on first use; see test/rig/README.md.
SCRIPTS := .ci/run deploy/github/action release/build release/dist release/krew test/rig/chromium test/rig/install test/rig/kube test/rig/up
TARGETS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZED := cluster protobuf load history price snapshotfile source/karpenter source/terraform format/capi format/eksctl bootstrap/butane
FUZZTIME := 5m
RUNS := 1200

# The linter's cache holds file paths, so checkouts that shared one would report each other's.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: build test lint peers peer-test generate bench soak fuzz dist image dist-test

build:
	go build -o bin/poolwright ./cmd/poolwright

test:
	go test ./...

lint:
	bin=$$(test/rig/install)/bin && \
	"$$bin/golangci-lint" run --allow-serial-runners ./... && \
	"$$bin/ruff" check . && \
	"$$bin/ruff" format --check test/rig && \
	"$$bin/shellcheck" $(SCRIPTS) && \
	"$$bin/actionlint" -shellcheck "$$bin/shellcheck" deploy/github/*.yml
	go vet -tags peer ./...

# Runs moto and a Kubernetes control plane until Ctrl-C.
peers:
	test/rig/up

# Go's test cache cannot see a change to the rig or to the built program.
peer-test:
	test/rig/install >/dev/null
	test/rig/chromium
	go test -tags peer -p 1 -count=1 -timeout 30m ./test/peer/...

generate:
	go generate ./...
	go test ./internal/cli -run Reference -update

# docs/performance.md has the method and the figures. Run it on an idle machine.
bench:
	test/rig/install >/dev/null
	go test -tags peer -run '^$$' -bench . -timeout 60m ./test/bench

soak:
	go test -count=1 -timeout 0 ./test/soak -v -run TestSoak -runs $(RUNS)

fuzz:
	for package in $(FUZZED); do \
	  go test -run '^$$' -fuzz . -fuzztime $(FUZZTIME) -fuzzminimizetime 1x ./internal/$$package || exit; \
	done

dist:
	release/dist dist $(TARGETS)

image:
	$(if $(IMAGE),,$(error give the image's name, as in: make image IMAGE=registry.example.com/poolwright:v1))
	release/dist --push "$(IMAGE)" bin/image $(filter linux/%,$(TARGETS))

# Installs what is committed as a user would: from an archive, as an image and with "go install".
dist-test:
	go test -tags peer -count=1 -timeout 30m -v ./test/release
