# The canaries must run for 30 minutes without a crash loop, and then a person lets the revision into production.
apiVersion: pennant.dev/v1alpha1
kind: ClusterResourcePlacement
metadata: {name: shop-in-stages}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  resourceSelectors:
    - {group: "", version: v1, kind: Namespace, name: shop}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {ring: canary}}
        soak: 30m
        verify:
          namespaces: [shop]
          resources:
            - resource: pods
              where: object.status.?containerStatuses.orValue([]).exists(c, c.restartCount > 2)
              expect: total == 0
      - name: prod
        clusterSelector: {matchLabels: {env: prod}}
        approval: Manual
