{{- if (.Values.gateway).enabled -}}
{{- /* The shared templates, under the gateway's name. The defaults stand here too, since --reuse-values has none. */ -}}
{{- $values := deepCopy .Values -}}
{{- $resources := dict "requests" (dict "cpu" "20m" "memory" "64Mi") "limits" (dict "memory" "1Gi") -}}
{{- $pods := dict "matchLabels" (dict "app.kubernetes.io/name" "pennant-gateway") -}}
{{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $pods -}}
{{- $own := dict "replicas" 2 "resources" $resources "extraArgs" list "affinity" dict "topologySpreadConstraints" (list $spread) -}}
{{- range $field, $default := $own -}}
{{- $_ := set $values $field (index $.Values.gateway $field | default $default) -}}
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
