# An address and a disk that outlive their server. An InstanceSet uses them with
# portConfig: [{port: {ref: gateway}}] and dataVolumesConfig: [{volume: {ref: data}}].
apiVersion: openstack.ebbtide.io/v1alpha1
kind: Port
metadata:
  name: gateway
spec:
  network: {name: dev-network}
  fixedIps: [{ipAddress: 10.0.0.50}]
  floatingIP: {network: {name: public}}
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: Volume
metadata:
  name: data
spec:
  size: 20
  volumeType: ceph-ssd
  deletionPolicy: Retain
