# Differences from the release that test_interfaces.py reports, but that break nothing which worked
# with it. Under the name of the golden file, each reported line maps to the reason why it is safe:
#
# crds:
#   'ports.openstack.ebbtide.io v1alpha1.spec: has the new rule "..."': Only a new field can fail it.
crds:
  'addonreleases.ebbtide.io v1alpha1.spec.deployment.downstreamResources[].kind: maxLength changed from nothing to 64': &bounded The field's pattern never matched a longer value.
  'helmops.fleet.cattle.io v1alpha1.spec.downstreamResources[].kind: maxLength changed from nothing to 64': *bounded
  'helmops.fleet.cattle.io v1alpha1.spec.targets[].downstreamResources[].kind: maxLength changed from nothing to 64': *bounded
  'holidaycalendars.ebbtide.io v1alpha1.spec.country: maxLength changed from nothing to 64': *bounded
  'namespacegrants.aws.ebbtide.io v1alpha1.spec.securityGroups[]: maxLength changed from nothing to 64': *bounded
  'openstacknodeimagereleases.infrastructure.clusterstack.x-k8s.io v1alpha1.spec.image.createOpts.id: maxLength changed from nothing to 64': *bounded
  'postgreses.aws.ebbtide.io v1alpha1.spec.backupWindow: maxLength changed from nothing to 64': *bounded
  'postgreses.aws.ebbtide.io v1alpha1.spec.databaseName: maxLength changed from nothing to 64': *bounded
  'postgreses.aws.ebbtide.io v1alpha1.spec.instanceClass: maxLength changed from nothing to 64': *bounded
  'postgreses.aws.ebbtide.io v1alpha1.spec.maintenanceWindow: maxLength changed from nothing to 64': *bounded
  'redises.aws.ebbtide.io v1alpha1.spec.engineVersion: maxLength changed from nothing to 64': *bounded
  'redises.aws.ebbtide.io v1alpha1.spec.maintenanceWindow: maxLength changed from nothing to 64': *bounded
  'redises.aws.ebbtide.io v1alpha1.spec.nodeType: maxLength changed from nothing to 64': *bounded
  'securitygroups.openstack.ebbtide.io v1alpha1.spec.rules.egress[].protocol: maxLength changed from nothing to 64': *bounded
  'securitygroups.openstack.ebbtide.io v1alpha1.spec.rules.ingress[].protocol: maxLength changed from nothing to 64': *bounded
  'securitygroups.openstack.ebbtide.io v1alpha1.spec: default changed from {"deletionPolicy": "Delete", "allowSelfIPv4": false, "allowSelfIPv6": false, "allowIngressAllIPv4": ... (b0878b81) to {"deletionPolicy": "Delete", "importedDeletionPolicy": "Retain", "allowSelfIPv4": false, "allowSelfI... (4a48d29a)':
    It gained the default of a new field.
chart_values:
  'values.clusterstacks.imageImportTimeout: oneOf changed from [{"type": "string", "pattern": "^([0-9]+(ms|s|m|h))+$"}, {"type": "integer", "minimum": 0}] to [{"type": "string"}, {"type": "integer", "minimum": 0}]':
    A template checks the same pattern instead.
