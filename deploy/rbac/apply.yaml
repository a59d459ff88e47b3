# What apply, roll, rollback, abort and destroy need on top of poolwright-plan. Ocean pools also need ocean.yaml. Bind them and that one:
#
#   kubectl create clusterrolebinding poolwright-plan --clusterrole poolwright-plan --group GROUP
#   kubectl create clusterrolebinding poolwright-apply --clusterrole poolwright-apply --group GROUP
#   kubectl create rolebinding poolwright-lease --role poolwright-lease --group GROUP -n kube-system
#   kubectl create rolebinding poolwright-events --role poolwright-events --group GROUP -n default
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwright-apply
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [watch]
  # A drain waits for volumes to detach.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # A Node is deleted only if pods that tolerate its cordon keep coming back to it.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Going back deletes a pod that is not Ready on a failed node, if a budget refuses its eviction.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # The gates compare a workload's Ready pods with how many it wants.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  # Before each drain, a roll works out where the pods' replacements would fit.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [watch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [watch]
  # A failed gate quotes the pod's last events.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
# The cluster's Lease, the ConfigMap in which unfinished rollouts keep their way back, and that of the history.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolwright-lease
  namespace: kube-system
rules:
  # RBAC cannot limit a plain "create" to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [poolwright]
    verbs: [get, update]
  # It is created by a server-side apply, which RBAC can limit.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [poolwright-rollouts]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [poolwright-history]
    verbs: [get, create, patch]
---
# Events on the nodes of a rollout, which belong in this namespace. A rollout works without them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolwright-events
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
