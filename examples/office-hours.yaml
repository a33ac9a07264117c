apiVersion: ebbtide.io/v1alpha1
kind: ClusterSleepPolicy
metadata:
  name: office-hours
spec:
  namespaceSelector:
    matchLabels: {env: dev}
  timezone: Europe/Berlin
  awake:
    - Mon-Fri 07:00-19:00
  excludeLabels:
    matchLabels: {always-on: "true"}
