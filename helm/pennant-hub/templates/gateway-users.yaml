{{- if (.Values.gateway).enabled -}}
{{- $gateway := dict "Chart" (dict "Name" "pennant-gateway") -}}
{{- range $role := list (list "debugger" (list "read" "debug")) (list "reader" (list "read")) }}
---
# Bind it for the whole hub, or in one namespace to reach only that namespace of the members.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pennant:gateway-{{ first $role }}
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
rules:
  # The level.
  - apiGroups: [gateway.pennant.dev]
    resources: [members/proxy]
    verbs: [{{ last $role | join ", " }}]
  # These only let a request get as far as the gateway, which refuses what the level does not allow, and says why.
  - apiGroups: [gateway.pennant.dev]
    resources: [members/proxy]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [gateway.pennant.dev]
    resources: [members]
    verbs: [get, list]
{{- end }}
{{- end }}
