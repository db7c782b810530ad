apiVersion: pennant.dev/v1alpha1
kind: ClusterRegistration
metadata:
  name: us-1
  labels: {env: prod, region: us}
spec:
  agent: {gateway: Read}
