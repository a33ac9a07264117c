apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
clusterAddonVersion: clusteraddons.clusterstack.x-k8s.io/v1alpha1
addonStages:
  AfterControlPlaneInitialized: &stages
    - name: network
      action: apply
      waitForPostCondition:
        objects:
          - {key: agent, apiVersion: apps/v1, kind: Deployment, namespace: kube-system, name: network}
        conditions: >-
          agent.status.observedGeneration == agent.metadata.generation
          && agent.status.updatedReplicas == agent.status.replicas
          && agent.status.availableReplicas == agent.status.replicas
    - name: metrics
      action: apply
  BeforeClusterUpgrade: *stages
