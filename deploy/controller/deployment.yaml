apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolwright-controller
  namespace: poolwright-system
  labels: {app.kubernetes.io/name: poolwright}
spec:
  # One leads. The other takes over when the leader's own node is drained.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: poolwright}
  template:
    metadata:
      labels: {app.kubernetes.io/name: poolwright}
    spec:
      serviceAccountName: poolwright-controller
      nodeSelector: {kubernetes.io/os: linux}
      # A hard rule could leave a replica with nowhere to go in a small cluster's roll.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: poolwright}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Time for a rollout to stop at a safe point and give up its Leases.
      terminationGracePeriodSeconds: 60
      containers:
        - name: controller
          image: poolwright
          args:
            - controller
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          envFrom:
            - secretRef: {name: poolwright-credentials, optional: true}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          # There is no limit, since the workload check holds every pod of the cluster in memory: see docs/performance.md.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poolwright-controller
  namespace: poolwright-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: poolwright}
