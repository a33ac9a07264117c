values: |
  cluster: {{ .Cluster.metadata.name }}
  podNetwork: {{ first .Cluster.spec.clusterNetwork.pods.cidrBlocks }}
