version: "2"

run:
  build-tags: [peer]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        api:
          files: ["**/api/v1/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/apimachinery, github.com/robfig/cron/v3]
        sandbox:
          files: ["**/internal/sandbox/**"]
          list-mode: lax
          allow:
            - github.com/poolwright/poolwright/internal/sandbox
            - github.com/poolwright/poolwright/test/harness/discovery
          deny:
            - pkg: github.com/poolwright/poolwright
              desc: the sandbox must not share the product's mistakes
        sandbox-wire:
          files: ["**/internal/sandbox/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/aws, desc: the sandbox speaks the wire protocol by itself}
        core:
          files:
            - "**/internal/backend/*.go"
            - "**/internal/plan/**"
            - "**/internal/cluster/**"
            - "**/internal/catalog/**"
            - "**/internal/impact/**"
            - "**/internal/rollout/**"
            - "**/internal/planner/**"
            - "**/internal/executor/**"
            - "**/internal/engine/**"
            - "**/internal/kube/**"
            - "**/internal/history/**"
          list-mode: lax
          allow: [github.com/poolwright/poolwright/internal/backend/backendtest]
          deny:
            - {pkg: github.com/aws, desc: a cloud's SDK belongs in its backend}
            - {pkg: google.golang.org/api, desc: a cloud's SDK belongs in its backend}
            - {pkg: cloud.google.com, desc: a cloud's SDK belongs in its backend}
            - {pkg: github.com/spotinst, desc: a cloud's SDK belongs in its backend}
            - pkg: github.com/poolwright/poolwright/internal/backend/
              desc: the core knows backends only by their contract
        controller:
          files: [$all, "!**/internal/controller/**"]
          list-mode: lax
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: only the controller uses controller-runtime}
        pure:
          files: ["**/internal/plan/**", "**/internal/impact/**", "**/internal/cluster/**", "**/internal/catalog/*.go", "**/internal/health/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: io/ioutil, desc: this package does no I/O}
            - {pkg: net$, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: k8s.io/client-go, desc: this package does no I/O}
        # The next four allow only what they list, so that no import of an import leads to a backend.
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/poolwright/poolwright/internal/cluster$
            - github.com/poolwright/poolwright/internal/lists
            - github.com/poolwright/poolwright/internal/protobuf
          deny:
            - {pkg: github.com/poolwright/poolwright/internal, desc: every other package may import cluster}
        impact:
          files: ["**/internal/impact/**", "**/internal/catalog/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/poolwright/poolwright/internal/cluster
            - github.com/poolwright/poolwright/internal/impact
            - github.com/poolwright/poolwright/internal/lists
            - github.com/poolwright/poolwright/internal/plural
          deny:
            - {pkg: github.com/poolwright/poolwright/internal, desc: the check and the catalog know no backend}
        health:
          files: ["**/internal/health/**", "!$test"]
          list-mode: lax
          allow: [github.com/poolwright/poolwright/internal/cluster]
          deny:
            - {pkg: github.com/poolwright/poolwright/internal, desc: the gates know only the cluster}
        kube:
          files: ["**/internal/kube/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/poolwright/poolwright/internal/cluster
            - github.com/poolwright/poolwright/internal/chanlock
            - github.com/poolwright/poolwright/internal/hint
            - github.com/poolwright/poolwright/internal/poll
            - github.com/poolwright/poolwright/internal/progress
            - github.com/poolwright/poolwright/internal/protobuf
            - github.com/poolwright/poolwright/internal/redact
            - github.com/poolwright/poolwright/internal/retry
          deny:
            - {pkg: github.com/poolwright/poolwright/internal, desc: kube knows neither backends nor rollouts}
        no-policy:
          files: ["**/internal/backend/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/poolwright/poolwright/internal/rollout$, desc: a backend holds no rollout policy}
            - {pkg: github.com/poolwright/poolwright/internal/plan, desc: a backend knows only the contract}
            - {pkg: github.com/poolwright/poolwright/internal/executor, desc: a backend knows only the contract}
            - {pkg: github.com/poolwright/poolwright/internal/engine, desc: a backend knows only the contract}
            - {pkg: github.com/poolwright/poolwright/internal/kube, desc: a backend never talks to a cluster}
        planner:
          files: ["**/internal/planner/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/poolwright/poolwright/internal/executor, desc: planning cannot write}
        backends:
          files:
            - $all
            - "!**/internal/cli/*.go"
            - "!**/internal/backend/*/**"
            - "!**/test/**"
          list-mode: lax
          allow: [github.com/poolwright/poolwright/internal/backend/backendtest]
          deny:
            - pkg: github.com/poolwright/poolwright/internal/backend/
              desc: the one table of backends is in cli
        fake-backend:
          files: ["!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/poolwright/poolwright/internal/backend/backendtest, desc: it is for tests}
    errcheck:
      # A failed write to a terminal cannot be reported anywhere.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - {pattern: '\.Spec\.NodeName$', msg: replicas share a cluster.Pod's Spec; use its NodeName}
    gosec:
      excludes:
        - G104 # errcheck's job.
        - G115 # Node counts and disk sizes are validated, and the SDKs want int32.
        - G304 # Reading the files that the user names is what the program is for.
        - G602 # It cannot follow a length check across a recursive call.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Tests run programs, write scratch files and use seeded randomness.
      - {path: '(_test\.go$|^test/)', linters: [gosec], text: 'G(101|204|301|302|306|404|70\d)'}
      # These have Kubernetes' own pods.
      - {path: '(_test\.go$|^test/|^internal/(sandbox/|cluster/pod(decoder)?\.go))', linters: [forbidigo]}
      - {linters: [forbidigo], source: '([tT]emplate|attachment)\.Spec\.NodeName'}
      # The sandbox answers SDKs, not browsers.
      - {path: ^internal/sandbox/, linters: [gosec], text: G705}
      # A generator writes source files where its go:generate line says.
      - {path: '/gen[a-z]*/', linters: [gosec], text: 'G(306|703)'}
      # Whether !(a || b) reads better than its expansion is the author's call.
      - {linters: [staticcheck], text: QF1001}
      - {linters: [errcheck], source: 'defer .*\.Close\(\)'}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/poolwright/poolwright]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
