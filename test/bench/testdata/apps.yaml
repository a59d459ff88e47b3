# Four pods to a node. Each budget lets twice as many go at once as six drains evict.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 48
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: main, image: none, resources: {requests: {cpu: 100m}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec:
  minAvailable: 24
  selector: {matchLabels: {app: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 48
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers: [{name: main, image: none, resources: {requests: {cpu: 100m}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: search}
spec:
  minAvailable: 24
  selector: {matchLabels: {app: search}}
