apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: default
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: rig}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: rig}}]
status:
  conditions: [{type: Ready, status: "True", reason: Ready, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]
  subnets:
    - {id: subnet-0a, zone: us-east-1a, zoneID: use1-az1}
    - {id: subnet-0b, zone: us-east-1b, zoneID: use1-az2}
    - {id: subnet-0c, zone: us-east-1c, zoneID: use1-az3}
  amis:
    - {id: ami-0a000000000000001, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}
    - {id: ami-0a000000000000002, requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}
---
# kwok looks for this when it launches a node.
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: default
---
# Without any NodePool, Karpenter refuses pods in silence. No pod selects this one.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: unused
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
---
# The rig's Karpenter runs outside the cluster and elects no leader, so this stands for its Lease.
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: karpenter-leader-election, namespace: kube-system},
  spec: {holderIdentity: test, renewTime: "2100-01-01T00:00:00.000000Z"}}
