# A HelmOp reaches these Clusters with the target `clusterGroup: production`.
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterGroup
metadata:
  name: production
spec:
  selector:
    matchLabels: {env: production}
