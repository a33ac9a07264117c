"""This package installs, upgrades and checks a release's add-ons on one workload cluster.

Each module imports only modules that are listed below it:

    installer    runs the stages, and applies a stage again when its values change
    pruning      deletes what no stage renders any more, and runs the `delete` stages
    takeover     fills the inventory of a cluster that cluster-stack-operator has set up
    health       finds the objects that are not ready, are missing or have been changed
    hold         keeps Cluster API from upgrading a control plane before its add-ons
    versions     reports a Cluster whose version of Kubernetes does not fit its class
    connection   connects to a workload cluster
    workload     applies, deletes and waits for objects on the workload cluster
    rendering    renders a stage's chart, and remembers the result until it has been applied
    values       renders a stage's values from the Cluster
    context      saves the inventory, and names the conditions
"""
