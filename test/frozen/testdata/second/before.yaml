apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: web
spec:
  cluster: prod
  owner: "@acme/platform"
  size: {min: 2, max: 10}
  machineTypes: [m6i.large, m5.large]
  capacityType: spot
  spot: {onDemandBase: 1, allocationStrategy: capacity-optimized}
  disk: {sizeGiB: 60, type: gp3}
  labels: {team: web, old: "yes"}
  taints:
    - {key: dedicated, value: web, effect: NoSchedule}
  tags: {cost-center: "42"}
  rollout:
    wave: 1
    soak: 5m
    onFailure: stop
    window: {schedule: "0 0 * * *", duration: 24h, timeZone: Asia/Tokyo}
  asg:
    profile: prod
    region: us-east-1
    subnets:
      - tags: {tier: private}
    securityGroups:
      - tags: {Name: prod-workers}
    instanceProfile: prod-workers
    image: {os: al2023}
    capacityRebalance: true
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: ingress
spec:
  cluster: tempest
  kubernetesVersion: "1.34.3"
  size: {min: 3, max: 5, desired: 3}
  machineTypes: [t3.small]
  capacityType: spot
  spot: {maxPrice: "0.02"}
  disk: {sizeGiB: 30, type: gp3}
  labels: {role: ingress}
  asg:
    region: us-east-1
    subnets:
      - tags: {tier: private}
    securityGroups:
      - tags: {Name: prod-workers}
    defaultCooldown: 30s
    healthCheckGracePeriod: 30s
    image: {os: flatcar, channel: stable}
    bootstrap:
      ignition:
        variant: flatcar
        kubeconfig:
          inline: |
            apiVersion: v1
            kind: Config
            clusters:
              - name: tempest
                cluster: {server: "https://tempest.example.com:6443", certificate-authority-data: ZXhhbXBsZQ==}
            users:
              - name: kubelet
                user: {token: sample.notarealtoken000}
            contexts:
              - name: tempest
                context: {cluster: tempest, user: kubelet}
            current-context: tempest
        snippets:
          - inline: |
              variant: flatcar
              version: 1.0.0
              storage:
                files:
                  - path: /etc/motd.d/pool.conf
                    contents: {inline: "ingress pool"}
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: search
spec:
  cluster: prod
  owner: "@acme/platform"
  size: {min: 2, max: 6}
  machineTypes: [m6i.large]
  disk: {sizeGiB: 100}
  labels: {team: find}
  asg:
    region: us-east-1
    subnets:
      - tags: {tier: private}
    securityGroups:
      - tags: {Name: prod-workers}
    instanceProfile: prod-workers
    image: {os: bottlerocket}
    bootstrap:
      bottlerocket:
        settings:
          kernel:
            sysctl: {vm.max_map_count: 262144}
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: batch
spec:
  cluster: prod
  owner: "@acme/platform"
  size: {min: 2, max: 20}
  machineTypes: [m6i.large]
  capacityType: spot
  disk: {sizeGiB: 100}
  labels: {team: data}
  taints:
    - {key: batch, value: "true", effect: no-schedule}
  rollout: {maxUnavailable: 33%, wave: 2, soak: 0s}
  eks:
    roleARN: arn:aws:iam::123456789012:role/poolwright
    region: us-east-1
    nodeRole: arn:aws:iam::123456789012:role/prod-workers
    subnets:
      - tags: {tier: private}
    image: {os: al2023}
---
apiVersion: poolwright.dev/v1
kind: SoleTenantTemplate
metadata:
  name: licensed
spec:
  project: acme
  region: us-central1
  nodeType: n2-node-80-640
  nodeAffinityLabels: {workload: trial}
---
apiVersion: poolwright.dev/v1
kind: SoleTenantGroup
metadata:
  name: licensed
spec:
  project: acme
  zone: us-central1-a
  template: licensed
  size: 1
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: db
spec:
  cluster: prod
  owner: "@acme/platform"
  size: {min: 1, max: 4}
  machineTypes: [n2-standard-8]
  disk: {sizeGiB: 200, type: pd-ssd}
  labels: {team: data}
  taints:
    - {key: db, value: "true", effect: NO_SCHEDULE}
  gke:
    project: acme
    location: us-central1-a
    config:
      nodeGroup: licensed
      metadataFrom:
        motd: {inline: "db pool"}
      imageType: cos_containerd
      oauthScopes: [cloud-platform]
      shieldedInstanceConfig: {enableSecureBoot: true}
      kubeletConfig: {cpuManagerPolicy: static, cpuCfsQuota: false, podPidsLimit: 4096}
      linuxNodeConfig:
        sysctls: {net.core.somaxconn: "4096"}
---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: elastic
spec:
  cluster: prod
  owner: "@acme/platform"
  size: {min: 2, max: 50}
  disk: {sizeGiB: 50}
  labels: {team: search}
  taints:
    - {key: elastic, value: "true", effect: NoSchedule}
  tags: {cost-center: "7"}
  rollout: {onFailure: rollback}
  ocean:
    profile: prod
    roleARN: arn:aws:iam::123456789012:role/poolwright
    oceanID: o-12345678
    account: act-12345678
    region: us-east-1
    subnets:
      - tags: {tier: private}
    securityGroups:
      - tags: {Name: prod-workers}
    instanceProfile: prod-workers
    image: {os: al2023}
    headroom:
      - {cpu: 500m, memory: 1Gi, units: 4}
      - {cpu: "2", memory: 8Gi, gpu: 1, units: 1}
