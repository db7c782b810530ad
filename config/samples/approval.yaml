# What `pennant approve shop prod` creates. The digest is the placement's status.digest, and `by` is your user name.
apiVersion: pennant.dev/v1alpha1
kind: Approval
metadata: {name: shop-prod, namespace: pennant-fleet}
spec:
  placement: shop
  stage: prod
  by: ann@example.com
  digest: 6c1f0d1b7a0e4c52a9b3d8e7f6a5c4b3928170f6e5d4c3b2a1908f7e6d5c4b3a
