# What the large cluster's objects are made from. The benchmark adds 40 variables to the pod, and 30 images to the node.
node:
  metadata:
    name: prototype
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/instance-type: m6i.2xlarge
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m6i.2xlarge
      topology.kubernetes.io/region: us-east-1
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
  status:
    capacity: {cpu: "8", memory: 32Gi, ephemeral-storage: 20Gi, hugepages-2Mi: "0", pods: "58"}
    allocatable: {cpu: 7910m, memory: 30Gi, ephemeral-storage: 17Gi, hugepages-2Mi: "0", pods: "58"}
    conditions:
      - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, message: kubelet has sufficient memory available}
      - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure, message: kubelet has no disk pressure}
      - {type: PIDPressure, status: "False", reason: KubeletHasSufficientPID, message: kubelet has sufficient PID available}
      - {type: Ready, status: "True", reason: KubeletReady, message: kubelet is posting ready status}
    nodeInfo: {kubeletVersion: v1.34.1, osImage: Amazon Linux 2023, containerRuntimeVersion: "containerd://2.1.4"}
template:
  metadata:
    name: prototype
    labels: {app: prototype}
    annotations:
      prometheus.io/scrape: "true"
      prometheus.io/port: "9090"
      checksum/config: 5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef
  spec:
    serviceAccountName: prototype
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    volumes:
      - {name: config, configMap: {name: config}}
    containers:
      - name: app
        image: registry.example.com/app:2.14.3
        args: [serve, --config=/etc/app/config.yaml]
        ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
        resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 1Gi}}
        readinessProbe: {httpGet: {path: /ready, port: http}}
        livenessProbe: {httpGet: {path: /healthz, port: http}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: config, mountPath: /etc/app}]
      - name: proxy
        image: registry.example.com/proxy:1.27.1
        ports: [{name: proxy, containerPort: 15001}]
        resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}
        readinessProbe: {httpGet: {path: /ready, port: 15021}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
tokenVolume:
  name: kube-api-access-xxxxx
  projected:
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  hostIP: 10.0.12.34
  hostIPs: [{ip: 10.0.12.34}]
  podIP: 10.1.23.45
  podIPs: [{ip: 10.1.23.45}]
  conditions:
    - {type: PodReadyToStartContainers, status: "True"}
    - {type: Initialized, status: "True"}
    - {type: Ready, status: "True"}
    - {type: ContainersReady, status: "True"}
    - {type: PodScheduled, status: "True"}
  containerStatuses:
    - name: app
      ready: true
      started: true
      state: {running: {startedAt: "2026-01-01T00:00:00Z"}}
      imageID: registry.example.com/app@sha256:5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef
    - name: proxy
      ready: true
      started: true
      state: {running: {startedAt: "2026-01-01T00:00:00Z"}}
      imageID: registry.example.com/proxy@sha256:5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef
