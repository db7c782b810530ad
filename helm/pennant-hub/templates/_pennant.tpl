{{/* What the three charts have in common. The source is helm/shared/_pennant.tpl; hack/generate copies it. */}}

{{/* The operators know their namespaces by name, so a release's own namespace does not move them. */}}
{{- define "pennant.namespace" -}}
{{- has .Chart.Name (list "pennant-hub" "pennant-gateway") | ternary "pennant-system" .Chart.Name -}}
{{- end -}}

{{- define "pennant.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
{{- end -}}

{{/* The metadata of an object that is named after its operator. */}}
{{- define "pennant.metadata" -}}
metadata:
  name: {{ .Chart.Name }}
  namespace: {{ include "pennant.namespace" . }}
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
{{- end -}}

{{- define "pennant.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Helm cannot own the namespace that holds its release, so that one is the user's to create. */}}
{{- define "pennant.ownNamespace" -}}
{{- if ne .Release.Namespace (include "pennant.namespace" .) -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "pennant.namespace" . }}
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end -}}
{{- end -}}

{{/* Takes the root context, the container's arguments and its environment. */}}
{{- define "pennant.deployment" -}}
{{- $args := index . 1 -}}
{{- $env := index . 2 -}}
{{- with index . 0 -}}
{{- $values := .Values -}}
apiVersion: apps/v1
kind: Deployment
{{ include "pennant.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  # An old pod goes only when a new one is ready, so a broken image stops nothing.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
  template:
    metadata:
      labels:
        {{- mustMerge (include "pennant.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Chart.Name }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with index $values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ trimPrefix "pennant-" .Chart.Name }}
          image: {{ include "pennant.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            {{- concat $args (list "--http-addr=:8080") .Values.extraArgs | toYaml | nindent 12 }}
          {{- with concat $env .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          {{- if eq .Chart.Name "pennant-gateway" }}
            - name: https
              containerPort: 8443
          # Until the API server has heard that the pod is going, it still sends requests there.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
{{- end -}}
{{- end -}}

{{/* It limits how many go at once rather than how many stay, so that a single replica never blocks a drain. */}}
{{- define "pennant.disruptionBudget" -}}
{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "pennant.metadata" . }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
{{- end -}}
{{- end -}}

{{/* A leader that cannot renew its Lease exits, so it gets the priority of Kubernetes' own leaders. */}}
{{- define "pennant.flowSchema" -}}
{{- if .Values.flowSchema.enabled -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ .Chart.Name }}-leader
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 1000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: {{ include "pennant.namespace" . }}
            name: {{ .Chart.Name }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, patch]
          namespaces: [{{ include "pennant.namespace" . }}]
{{- end -}}
{{- end -}}

{{- define "pennant.serviceMonitor" -}}
{{- if .Values.serviceMonitor.enabled -}}
apiVersion: v1
kind: Service
{{ include "pennant.metadata" . }}
spec:
  clusterIP: None
  # A pod that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: {{ .Chart.Name }}
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pennant.metadata" . }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end -}}
{{- end -}}

{{- define "pennant.prometheusRule" -}}
{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pennant.metadata" . }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end -}}
{{- end -}}
