# A cluster that placements change only on weekend nights.
apiVersion: pennant.dev/v1alpha1
kind: ClusterRegistration
metadata:
  name: store-12
  labels: {env: prod}
spec:
  maintenanceWindows:
    - {days: [Sat, Sun], from: "22:00", to: "04:00", timeZone: Europe/Berlin}
