# Where the hub keeps packaged charts.
apiVersion: v1
kind: Namespace
metadata:
  name: pennant-content
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pennant-hub
  namespace: pennant-content
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pennant-hub
  namespace: pennant-content
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pennant-hub
subjects:
  - kind: ServiceAccount
    name: pennant-hub
    namespace: pennant-system
