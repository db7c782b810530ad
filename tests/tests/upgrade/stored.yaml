# What the release stores before the upgrade, besides the split placement and the bridge. Each placement takes its
# content from another kind of source, since each kind enters the revision in its own way.
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: Work
metadata: {name: shop, namespace: pennant-member-us-1}
spec:
  policy:
    ignore:
      - {kind: Deployment, paths: [/spec/replicas]}
  workload:
    defaultNamespace: shop
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: created}, data: {key: value}}
      - {apiVersion: v1, kind: Secret, metadata: {name: created}, stringData: {key: value}}
      # It runs before the Work comes.
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: adopted}
        spec:
          replicas: 1
          selector: {matchLabels: {app: adopted}}
          template:
            metadata: {labels: {app: adopted}}
            spec: {containers: [{name: web, image: "web:1"}]}
---
apiVersion: pennant.dev/v1alpha1
kind: ClusterResourcePlacement
metadata: {name: rollout}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  defaultNamespace: rollout
  rollout: {maxUnavailable: 1, progressDeadline: 1h}
  manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: rollout}}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
---
apiVersion: pennant.dev/v1alpha1
kind: ClusterResourcePlacement
metadata: {name: overridden}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  policy: {prune: All, drift: Report}
  rollout:
    stages:
      - {name: canary, clusterSelector: {matchLabels: {region: us}}}
  manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: overridden}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: overridden}, data: {text: ""}}
  overrides:
    - target: {kind: ConfigMap}
      patch:
        - {op: replace, path: /data/text, value: $(cluster.values.greeting) from $(cluster.name)}
    - clusterSelector: {matchLabels: {region: eu}}
      target: {kind: ConfigMap, name: settings}
      patch:
        - {op: add, path: /data/currency, value: EUR}
---
{apiVersion: v1, kind: Namespace, metadata: {name: copied, labels: {team: a}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: copied}, stringData: {key: value}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: copied}, spec: {ports: [{port: 80}]}}
---
apiVersion: pennant.dev/v1alpha1
kind: ClusterResourcePlacement
metadata: {name: copied}
spec:
  clusterSelector: {matchLabels: {region: us}}
  resourceSelectors:
    - {group: "", version: v1, kind: Namespace, name: copied}
---
# A member's labels enter the revision of its MemberQuery only if an expression uses them, as here.
apiVersion: pennant.dev/v1alpha1
kind: MultiClusterQuery
metadata: {name: live, namespace: pennant-fleet}
spec:
  namespaces: [rollout]
  resources:
    - resource: deployments
      columns:
        - {name: region, expression: cluster.labels.region}
---
apiVersion: pennant.dev/v1alpha1
kind: MultiClusterQuery
metadata: {name: once, namespace: pennant-fleet}
spec:
  mode: Once
  namespaces: [overridden]
  resources:
    - {resource: configmaps, fieldSelector: metadata.name=settings}
---
# Its QueryPages stay until the query goes.
apiVersion: pennant.dev/v1alpha1
kind: MultiClusterQuery
metadata: {name: paged, namespace: pennant-fleet}
spec:
  mode: Once
  deleteAfter: 1h
  pages: {cells: true}
  namespaces: [overridden]
  resources:
    - {resource: configmaps}
