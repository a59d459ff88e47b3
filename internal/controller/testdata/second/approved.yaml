apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  annotations:
    poolwright.dev/approve: e0d7358e72dc945e27c2154f5ff59b98
    poolwright.dev/managed: '{"kind":"WorkerPool","apiVersion":"poolwright.dev/v1","metadata":{"name":"web"},"spec":{"cluster":"prod","cloudName":"prod-web","rollout":{"maxSurge":1,"maxUnavailable":0,"drainTimeout":"15m0s","readyTimeout":"10m0s","soak":"2m0s","onFailure":"rollback"},"asg":{"region":"us-east-1"}}}'
    poolwright.dev/managed-in: pools
    poolwright.dev/require-approval: "true"
  finalizers:
  - poolwright.dev/drain
  generation: 2
  name: web
  namespace: pools
  resourceVersion: "17"
  uid: "2"
spec:
  extends: base
  rollout:
    maxSurge: 1
  size:
    desired: 3
status:
  action: roll
  approvedImage: ami-0a000000000000002
  approvedInputs: 75e6b07020054468b9b4919135f9610f
  backend: asg
  changes:
  - effect: roll
    path: kubernetesVersion
    to: "1.34"
  - effect: roll
    from: ami-0a000000000000001
    path: image
    to: ami-0a000000000000002
  cloudName: prod-web
  conditions:
  - lastTransitionTime: "2027-01-01T00:00:00Z"
    message: 'canary: moving workloads to the first new node'
    observedGeneration: 2
    reason: Applying
    status: "False"
    type: Ready
  - lastTransitionTime: "2027-01-01T00:00:00Z"
    message: 'canary: moving workloads to the first new node'
    observedGeneration: 2
    reason: Applying
    status: "True"
    type: Progressing
  - lastTransitionTime: "2027-01-01T00:00:00Z"
    message: ""
    observedGeneration: 2
    reason: Applying
    status: "False"
    type: Blocked
  digest: e0d7358e72dc945e27c2154f5ff59b98
  nodes:
    current: 3
    outdated: 3
    target: 3
  observedGeneration: 2
