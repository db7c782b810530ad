{{- if (.Values.gateway).enabled -}}
{{- $gateway := dict "Chart" (dict "Name" "pennant-gateway") -}}
apiVersion: v1
kind: ServiceAccount
{{ include "pennant.metadata" $gateway }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pennant:gateway
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
rules:
  # Members' labels and levels, the clusters that a namespace may reach, and each member's present account.
  - apiGroups: [pennant.dev]
    resources: [clusterregistrations]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [agent]
    verbs: [list, watch]
  # Who is asking, and whether they may.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.gateway.pennant.dev]
    verbs: [list, watch, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pennant:gateway
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pennant:gateway
subjects:
  - kind: ServiceAccount
    name: pennant-gateway
    namespace: pennant-system
---
# Its certificate authority, and the list of its replicas.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pennant.metadata" $gateway }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [pennant-gateway]
    verbs: [list, watch, create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [pennant-gateway]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pennant.metadata" $gateway }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pennant-gateway
subjects:
  - kind: ServiceAccount
    name: pennant-gateway
    namespace: pennant-system
---
# Without this, the gateway could have its Secret filled with the token of any ServiceAccount beside it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pennant-gateway
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [secrets]
        resourceNames: [pennant-gateway]
  matchConditions:
    - name: by-the-gateway
      expression: request.userInfo.username == 'system:serviceaccount:pennant-system:pennant-gateway'
  validations:
    - expression: object.?type.orValue('Opaque') == 'Opaque'
      message: the gateway may create only a Secret of the type Opaque
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pennant-gateway
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
spec:
  policyName: pennant-gateway
  validationActions: [Deny]
{{- end }}
