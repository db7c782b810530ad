{{- /* The agents' image goes by way of an annotation, where kustomize can change it. */ -}}
{{- $annotations := dict "pennant.dev/agent-image" (.Values.agentImage | default (include "pennant.image" .)) -}}
{{- $_ := set .Values "podAnnotations" (merge $annotations (.Values.podAnnotations | default dict)) -}}
{{- $field := dict "fieldPath" "metadata.annotations['pennant.dev/agent-image']" -}}
{{- $env := list (dict "name" "AGENT_IMAGE" "valueFrom" (dict "fieldRef" $field)) -}}

{{- $args := list "hub" "--agent-image=$(AGENT_IMAGE)" -}}
{{- with trim .Values.publicURL }}{{ $args = append $args (printf "--public-url=%s" .) }}{{ end -}}
{{- $args = append $args (printf "--fleet-namespaces=%s" (join "," .Values.fleetNamespaces)) -}}
{{- /* An upgrade with --reuse-values has none of these keys. */ -}}
{{- with .Values.heartbeat -}}
{{- if not (regexMatch "^(([2-9]|[1-9][0-9]|[12][0-9][0-9]|300)s|[1-5]m(0s)?|[1-4]m[1-5]?[0-9]s)$" (toString .)) -}}
{{- fail "heartbeat: use whole seconds or minutes from 2s to 5m, with their unit, such as 30s or 1m30s" -}}
{{- end -}}
{{- $args = append $args (printf "--heartbeat=%s" .) -}}
{{- end -}}
{{- with (.Values.tenants).role }}{{ $args = append $args (printf "--tenant-role=%s" .) }}{{ end -}}
{{- with (.Values.tenants).privilegedNamespaces -}}
{{- $args = append $args (printf "--tenant-privileged-namespaces=%s" (join "," .)) -}}
{{- end -}}
{{- range (.Values.charts).tenantSources }}{{ $args = append $args (printf "--tenant-source=%s" .) }}{{ end -}}
{{ include "pennant.deployment" (list . $args $env) }}
