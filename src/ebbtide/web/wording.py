"""This module has the words that the waker and the portal share."""

from ebbtide.reconcilers.schedules.api.sleepstatus import StageName

#: People without kubectl read these names for the stages.
STAGES: dict[StageName, str] = {
    "Caches": "Getting ready",
    "Databases": "Databases",
    "Nodes": "Cluster nodes",
    "Dependencies": "Shared services",
    "Dependants": "Namespaces that depend on it",
    "Servers": "Servers",
    "CustomResources": "Supporting services",
    "Workloads": "The application",
    "GitOps": "Deployment automation",
}
