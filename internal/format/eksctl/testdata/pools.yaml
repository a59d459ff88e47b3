# FILL IN (public subnets of prod):
#   One {id: ...} for each, or {tags: ...}. Those that eksctl made have the tags alpha.eksctl.io/cluster-name and kubernetes.io/role/elb.
# FILL IN (instance profile of prod):
#   The name or ARN of a profile whose role may join the cluster. One that eksctl made is deleted with its node group.
# FILL IN (node security group of prod):
#   A group in which nodes and the control plane reach each other, such as the cluster's own. eksctl made one for each node group.
# FILL IN (node role of prod):
#   The ARN of the nodes' IAM role. One that eksctl made is deleted with its node group.
apiVersion: poolwright.dev/v1
kind: PoolDefaults
metadata:
  name: converted
spec:
  asg:
    subnets:
      - {id: FILL IN (public subnets of prod)}
    securityGroups:
      - {id: sg-0a1}
      - {id: FILL IN (node security group of prod)}
    instanceProfile: FILL IN (instance profile of prod)
  eks:
    subnets:
      - {id: FILL IN (public subnets of prod)}
    nodeRole: FILL IN (node role of prod)
---
# With no amiFamily, eksctl may have chosen Amazon Linux 2; this pool runs Amazon Linux 2023.
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: batch
spec:
  extends: converted
  cluster: prod
  kubernetesVersion: "1.30"
  size: {max: 9, initial: 3}
  machineTypes: [c6i.large, c5.large]
  capacityType: spot
  spot:
    percentage: 80
    onDemandBase: 1
    maxPrice: "0.25"
    allocationStrategy: lowest-price
  disk: {sizeGiB: 80, type: io1, iops: 100, kmsKey: alias/nodes}
  taints:
    - {key: batch, value: "yes", effect: NoSchedule}
    - {key: slow, effect: PreferNoSchedule}
  tags: {Name: acme-prod-batch-Node, cost: batch, team: platform}
  asg:
    region: us-east-1
    subnets:
      - {id: subnet-0b}
      - {id: subnet-0c}
    securityGroups:
      - {id: sg-0b2}
      - {id: sg-0a1}
    image: {os: al2023}
    bootstrap:
      nodeadm:
        kubelet:
          config:
            kubeReserved: {cpu: 300m}
            maxPods: 40
        parts:
          - inline: |
              #!/bin/bash
              echo ${HOME}
    volumes:
      - {deviceName: /dev/xvdc, sizeGiB: 500, iops: 4000, throughput: 250}
    metadataOptions: {httpTokens: optional, hopLimit: 2}
    instanceProfile: arn:aws:iam::111122223333:instance-profile/batch
    capacityRebalance: true
    targetGroups:
      - arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/batch/01
---
# The user data calls /etc/eks/bootstrap.sh in place of eksctl's own script; see that the AMI has it.
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: legacy
spec:
  extends: converted
  cluster: prod
  kubernetesVersion: "1.30"
  size: {min: 2, max: 2}
  machineTypes: [m5.large]
  disk: {sizeGiB: 80, encrypted: false}
  taints:
    - {key: old, effect: NoSchedule}
  tags: {cost: shared, team: platform}
  asg:
    region: us-east-1
    image: {id: ami-0123}
    bootstrap:
      custom:
        userData:
          inline: |
            MIME-Version: 1.0
            Content-Type: multipart/mixed; boundary=next-script

            --next-script
            Content-Type: text/x-shellscript

            #!/bin/bash
            echo $${HOME}

            --next-script
            Content-Type: text/x-shellscript

            #!/bin/bash
            /etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=${node_labels} --register-with-taints=${node_taints}'

            --next-script--
          template: true
    metadataOptions: {hopLimit: 2}
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: rocket
spec:
  extends: converted
  cluster: prod
  kubernetesVersion: "1.30"
  size: {min: 2, max: 2}
  machineTypes: [m5.large]
  disk: {sizeGiB: 80, encrypted: false}
  tags: {cost: shared, team: platform}
  asg:
    region: us-east-1
    subnets:
      - {id: subnet-0a}
      - {id: subnet-0b}
    image: {os: bottlerocket}
    bootstrap:
      bottlerocket:
        settings:
          host-containers:
            admin: {enabled: true}
          kubernetes: {cluster-dns-ip: 169.254.20.10}
          motd: hello
    sshKeyName: ops
    metadataOptions: {hopLimit: 2}
---
# For EFA, eksctl made a security group that allows all traffic within itself; see that the nodes have one.
# With no amiFamily, eksctl may have chosen Amazon Linux 2; this pool runs Amazon Linux 2023.
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: gpu-large
spec:
  extends: converted
  cluster: prod
  cloudName: GPU_Large
  kubernetesVersion: "1.30"
  size: {max: 1}
  machineTypes: [p5.48xlarge]
  capacityType: capacityBlock
  zones: [us-east-1a]
  disk: {sizeGiB: 80, encrypted: false}
  labels: {gpu: "true"}
  tags: {cost: shared, team: platform}
  rollout: {maxUnavailable: 30%}
  eks:
    region: us-east-1
    subnets:
      - {id: subnet-0a}
      - {id: subnet-0b}
    image: {os: al2023-nvidia, pinned: 1.30.0-20250101}
    bootstrap:
      nodeadm:
        parts:
          - inline: |
              apiVersion: node.eks.aws/v1alpha1
              kind: NodeConfig
              spec: {instance: {localStorage: {strategy: RAID0}}}
    detailedMonitoring: true
    efa: true
    placement: {groupName: close}
    capacityReservation: {id: cr-01}
    metadataOptions: {hopLimit: 1}
    nodeRepair: {enabled: true}
---
# If the launch template names no AMI, add image: {os: al2023}; if it names no instance type, add machineTypes.
# FILL IN (name of lt-01):
#   The launch template's name, which aws ec2 describe-launch-templates prints.
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: templated
spec:
  extends: converted
  cluster: prod
  kubernetesVersion: "1.30"
  size: {min: 2, max: 2}
  machineTypes: [m6i.large]
  capacityType: spot
  tags: {cost: shared, team: platform}
  rollout: {maxUnavailable: 2}
  eks:
    region: us-east-1
    launchTemplate: {name: FILL IN (name of lt-01), version: $Default}
    nodeRole: arn:aws:iam::111122223333:role/own
