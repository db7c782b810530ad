{{- if (.Values.gateway).enabled -}}
{{- /* The shared templates, under the gateway's name and with its own replicas and resources. */ -}}
{{- $values := deepCopy .Values -}}
{{- range $field := list "replicas" "resources" "extraArgs" -}}
{{- $_ := set $values $field (index $.Values.gateway $field) -}}
{{- end -}}
{{- $_ := set $values "podAnnotations" (omit (.Values.podAnnotations | default dict) "pennant.dev/agent-image") -}}
{{- $chart := dict "Name" "pennant-gateway" "AppVersion" .Chart.AppVersion -}}
{{- $gateway := dict "Chart" $chart "Values" $values "Release" .Release -}}
{{ include "pennant.deployment" (list $gateway (list "gateway" "--listen=:8443") list) }}
---
apiVersion: v1
kind: Service
{{ include "pennant.metadata" $gateway }}
spec:
  selector:
    app.kubernetes.io/name: pennant-gateway
  ports:
    - name: https
      port: 443
      targetPort: https
---
# The gateway writes spec.caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.gateway.pennant.dev
  labels:
    {{- include "pennant.labels" $gateway | nindent 4 }}
spec:
  group: gateway.pennant.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: pennant-system
    name: pennant-gateway
    port: 443
{{- with include "pennant.disruptionBudget" $gateway }}
---
{{ . }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "pennant.metadata" $gateway }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pennant-gateway
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- end }}
