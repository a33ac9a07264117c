# This HelmOp installs a stand-in for a CNI, and gives it each cluster's own pod networks.
# See docs/addons/README.md.
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmOp
metadata:
  name: cni
spec:
  targets:
    - clusterName: docker-demo
    - clusterSelector:
        matchLabels: {cni: demo}
  defaultNamespace: cni-system
  correctDrift: {enabled: true}
  helm:
    repo: http://127.0.0.1:8879
    chart: demo-cni
    version: 1.x
    values:
      cluster: ${ .ClusterName }
    templateValues:
      pools: |-
        ${- range .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks }
        - cidr: ${ . }
        ${- end }
