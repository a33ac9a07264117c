# Differences from the release that test_interfaces.py reports, but that break nothing which worked
# with it. Under the name of the golden file, each reported line maps to the reason why it is safe:
#
# crds:
#   'ports.openstack.ebbtide.io v1alpha1.spec: has the new rule "..."': Only a new field can fail it.
