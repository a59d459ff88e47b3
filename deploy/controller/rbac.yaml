# The controller has the roles of a user of apply, one more in its own namespace, and one to read its CRDs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolwright-controller
  namespace: poolwright-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolwright-controller
  namespace: poolwright-system
rules:
  - apiGroups: [poolwright.dev]
    resources: [pooldefaults]
    verbs: [get, list, watch]
  # It writes to a resource only for its finalizer, and the note of what that stands for.
  - apiGroups: [poolwright.dev]
    resources: [soletenantgroups, soletenanttemplates, workerpools]
    verbs: [get, list, watch, patch]
  - apiGroups: [poolwright.dev]
    resources: [soletenantgroups/status, soletenanttemplates/status, workerpools/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # A pool is not deleted if its resource goes with the namespace. A Role reaches only its own.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # RBAC cannot limit "create" to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [poolwright-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolwright-controller
  namespace: poolwright-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwright-controller}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolwright-controller-lease
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwright-lease}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolwright-controller-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwright-events}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwright-controller-plan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright-plan}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwright-controller-apply
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright-apply}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwright-controller
rules:
  # A pool is not deleted if its resource goes with the CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [soletenantgroups.poolwright.dev, soletenanttemplates.poolwright.dev, workerpools.poolwright.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwright-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright-controller}
subjects:
  - {kind: ServiceAccount, name: poolwright-controller, namespace: poolwright-system}
