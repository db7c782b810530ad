{{- if and (has "pennant-fleet" .Values.fleetNamespaces) (ne .Release.Namespace "pennant-fleet") -}}
apiVersion: v1
kind: Namespace
metadata:
  name: pennant-fleet
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
  annotations:
    # It holds users' queries and Approvals.
    helm.sh/resource-policy: keep
{{- end }}
