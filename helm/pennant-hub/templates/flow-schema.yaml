{{ include "pennant.flowSchema" . }}
