# What `pennant diff` creates. The answer is in the status:
#   kubectl -n pennant-fleet get placementdiff greeting -o yaml
# Whoever is bound to pennant:diff-user and knows the name can read it, so give one with Secrets a random name.
apiVersion: pennant.dev/v1alpha1
kind: PlacementDiff
metadata:
  name: greeting
  namespace: pennant-fleet
spec:
  placement: greeting
  proposed:
    clusterSelector:
      matchLabels: {region: eu}
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: greeting, namespace: default}
        data: {text: hello}
