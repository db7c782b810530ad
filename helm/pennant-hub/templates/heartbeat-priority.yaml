{{- if .Values.flowSchema.enabled -}}
# Members are not trusted, so their heartbeats share no priority level with leaders or nodes.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: pennant-heartbeats
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 50
    limitResponse:
      type: Queue
      queuing: {queues: 64, handSize: 6, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: pennant-heartbeats
  labels:
    {{- include "pennant.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: pennant-heartbeats
  # A FlowSchema cannot say "pennant-member-*". Just ahead of service-accounts, it takes nothing from any other.
  matchingPrecedence: 8999
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: Group
          group:
            name: system:serviceaccounts
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, patch]
          namespaces: ["*"]
{{- end }}
