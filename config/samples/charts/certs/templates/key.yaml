{{- $earlier := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  key: {{ dig "data" "key" (randAlphaNum 32 | b64enc) $earlier }}
