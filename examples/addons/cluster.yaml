# This Cluster is only an input for `ebbtide plan`. The sandbox already has it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: docker-demo
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.1.0.0/16]
