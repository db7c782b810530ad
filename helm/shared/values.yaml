image:
  # No image is published. docs/install.md says how to build and push one.
  repository: pennant
  # Default: the chart's appVersion.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# One replica leads and the others stand by.
replicas: 1
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Keeps the API server from throttling Lease renewals together with other requests.
flowSchema:
  enabled: true

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

podLabels: {}
podAnnotations: {}
# The image's own user is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

extraArgs: []
env: []

crds:
  # Uninstalling the chart leaves them in place.
  install: true

# Both need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
