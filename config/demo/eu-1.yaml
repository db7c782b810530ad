apiVersion: pennant.dev/v1alpha1
kind: ClusterRegistration
metadata:
  name: eu-1
  labels: {env: prod, region: eu}
spec:
  agent: {gateway: Debug}
