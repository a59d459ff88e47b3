# Copy this to .github/workflows/pools.yml in the repository that holds your pools/ folder.
# docs/ci.md says what to set up.
name: Pools

on:
  pull_request:
    branches: [main]
    paths: [pools/**]
  push:
    branches: [main]
    paths: [pools/**]
  workflow_dispatch:
    inputs:
      digest:
        description: The digest of the plan to apply. Leave it empty to see the plan.

permissions: {}

defaults:
  run:
    shell: bash

env:
  POOLWRIGHT: github.com/poolwright/poolwright/cmd/poolwright@${{ vars.POOLWRIGHT_VERSION }}
  CLUSTER: prod
  AWS_REGION: us-east-1
  HEADER: <!-- poolwright plan -->

jobs:
  plan:
    # A fork's pull request gets no credentials.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository ||
      github.event_name == 'workflow_dispatch' && !inputs.digest
    runs-on: ubuntu-latest
    concurrency:
      group: pools-plan-${{ github.ref }}
      cancel-in-progress: true
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &cache
        id: cache
        uses: actions/cache@v4
        with:
          path: ~/go/bin/poolwright
          key: poolwright-${{ vars.POOLWRIGHT_VERSION }}
      - &go
        uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - &install
        if: steps.cache.outputs.cache-hit != 'true'
        run: go install -tags grpcnotrace "$POOLWRIGHT"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PLAN_ROLE }}
          aws-region: ${{ env.AWS_REGION }}
      - &kubeconfig
        run: aws eks update-kubeconfig --name "$CLUSTER"

      - id: plan
        name: Plan
        run: |
          status=0
          poolwright plan -f pools -o markdown --detailed-exitcode >"$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md" >>"$GITHUB_STEP_SUMMARY"
          # 2 means that there are changes. 3, for blockers, fails the check.
          exit $((status == 2 ? 0 : status))

      - id: comment
        name: Post the plan
        if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          cd "$RUNNER_TEMP"
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          {
            echo "$HEADER"
            if [[ ! -s plan.md ]]; then
              echo "Planning failed. See [the run]($run)."
            elif (($(wc -c <plan.md) > 60000)); then
              head -n 1 plan.md
              printf '\nThe plan is too long for a comment. Read it in [the run](%s).\n\n' "$run"
              tail -n 1 plan.md
            else
              cat plan.md
            fi
          } >comment.md
          gh api "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" -F body=@comment.md --silent

  apply:
    if: github.event_name == 'push' || inputs.digest
    runs-on: ubuntu-latest
    environment: pools
    # A roll is never cancelled for a newer run.
    concurrency: pools-apply
    permissions:
      contents: read
      id-token: write
      pull-requests: read
    steps:
      - *checkout
      - *cache
      - *go
      - *install
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.APPLY_ROLE }}
          aws-region: ${{ env.AWS_REGION }}
          # The credentials must outlast the longest roll. The role must allow this too.
          role-duration-seconds: 21600
      - *kubeconfig

      - id: apply
        name: Apply the plan that was reviewed
        env:
          GH_TOKEN: ${{ github.token }}
          DIGEST: ${{ inputs.digest }}
        run: |
          if [[ -z $DIGEST ]]; then
            repository=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY
            number=$(gh api "$repository/commits/$GITHUB_SHA/pulls" --jq 'map(select(.merged_at))[0].number // empty')
            # Only this workflow's last plan counts, and only the line that ends it.
            DIGEST=$([[ -z $number ]] || gh api "$repository/issues/$number/comments" --paginate --jq '.[]
              | select(.user.login == "github-actions[bot]" and (.body | startswith(env.HEADER)))
              | (.body | capture("--expect (?<digest>[0-9a-f]+).\\s*$").digest) // "none"' | tail -n 1)
          fi
          if [[ ${DIGEST:-none} != none ]]; then
            # With exec, cancelling the run reaches Poolwright itself.
            exec poolwright apply -f pools --yes --expect "$DIGEST"
          elif ! poolwright plan -f pools --detailed-exitcode; then
            echo "::error::No reviewed plan covers this commit. Read the plan, and run this workflow with its digest."
            exit 1
          fi
