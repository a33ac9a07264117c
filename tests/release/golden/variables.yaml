# Made from commit 5732528 by hack/golden.py. Do not edit.
EBBTIDE_ADDONS_POLL_PERIOD: {default: 2s}
EBBTIDE_ADDONS_REMOVAL_LIMIT: {default: '3'}
EBBTIDE_ADDONS_RESYNC_PERIOD: {default: 1m}
EBBTIDE_ALLOW_KUBECONFIG_KEYS: {default: ''}
EBBTIDE_AWS_CACHE_SUBNET_GROUP: {default: ''}
EBBTIDE_AWS_DB_SUBNET_GROUP: {default: ''}
EBBTIDE_AWS_DRIFT_PERIOD: {default: 12h}
EBBTIDE_AWS_EKS_CLUSTER: {default: ''}
EBBTIDE_AWS_OIDC_PROVIDER: {default: ''}
EBBTIDE_AWS_OPERATOR_ROLE: {default: ''}
EBBTIDE_AWS_PERMISSIONS_BOUNDARY: {default: ''}
EBBTIDE_AWS_POLL_PERIOD: {default: 3s}
EBBTIDE_AWS_RATE_LIMIT: {default: '5'}
EBBTIDE_AWS_REGION: {default: ''}
EBBTIDE_AWS_RESYNC_PERIOD: {default: 5m}
EBBTIDE_AWS_SECURITY_GROUPS: {default: ''}
EBBTIDE_AWS_TAGS: {default: ''}
EBBTIDE_CHART_HOSTS: {default: ''}
EBBTIDE_CLUSTERSTACKS_POLL_PERIOD: {default: 2s}
EBBTIDE_CLUSTERSTACKS_RESYNC_PERIOD: {default: 5m}
EBBTIDE_CLUSTER_NAME: {default: ''}
EBBTIDE_CONTROLLERS: {default: schedules}
EBBTIDE_CUSTOM_RESOURCES: {default: ''}
EBBTIDE_DELETE_UNUSED_IMAGES: {default: 'False'}
EBBTIDE_DRY_RUN: {default: 'False'}
EBBTIDE_GITHUB_API_URL: {default: 'https://api.github.com'}
EBBTIDE_GITOPS_NAMESPACES: {default: ''}
EBBTIDE_GIT_ACCESS_TOKEN: {default: ''}
EBBTIDE_GIT_ORG_NAME: {default: ''}
EBBTIDE_GIT_PROVIDER: {default: github}
EBBTIDE_GIT_REPOSITORY_NAME: {default: ''}
EBBTIDE_HELM: {default: helm}
EBBTIDE_HELM_CONCURRENCY: {default: '4'}
EBBTIDE_HTTP_ADDRESS: {default: '127.0.0.1:8080'}
EBBTIDE_IMAGE_HOSTS: {default: ''}
EBBTIDE_IMAGE_IMPORT_ATTEMPTS: {default: '10'}
EBBTIDE_IMAGE_IMPORT_TIMEOUT: {default: 1h}
EBBTIDE_KUBECONFIG: {default: ''}
EBBTIDE_LEADER_ELECT: {default: 'True'}
EBBTIDE_LOCAL: {default: 'False'}
EBBTIDE_LOG_FORMAT:
  default: auto
  enum: [auto, json, console]
EBBTIDE_LOG_LEVEL:
  default: info
  enum: [debug, info, warning, error]
EBBTIDE_LONGEST_OVERRIDE: {default: 0s}
EBBTIDE_OCI_ACCESS_TOKEN: {default: ''}
EBBTIDE_OCI_PASSWORD: {default: ''}
EBBTIDE_OCI_PLAIN_HTTP: {default: 'False'}
EBBTIDE_OCI_REGISTRY: {default: ''}
EBBTIDE_OCI_REPOSITORY: {default: ''}
EBBTIDE_OCI_USERNAME: {default: ''}
EBBTIDE_OPENSTACK_HOSTS: {default: ''}
EBBTIDE_OPENSTACK_POLL_PERIOD: {default: 2s}
EBBTIDE_OPENSTACK_RESYNC_PERIOD: {default: 5m}
EBBTIDE_OPENSTACK_TIMEOUT: {default: 30s}
EBBTIDE_OPERATOR_NAMESPACE: {default: ''}
EBBTIDE_PREDECESSOR_NAMESPACES: {default: ''}
EBBTIDE_PROVIDER_ONLY: {default: 'False'}
EBBTIDE_RELEASE_DIR: {default: /tmp/downloads}
EBBTIDE_SHARD: {default: default}
EBBTIDE_SOURCE:
  default: github
  enum: [github, oci]
EBBTIDE_SOURCE_CA_FILE: {default: ''}
EBBTIDE_WATCH_TIMEOUT: {default: 60s}
EBBTIDE_WORKLOAD_HOSTS: {default: ''}
GIT_ACCESS_TOKEN: {default: ''}
GIT_ORG_NAME: {default: ''}
GIT_PROVIDER: {default: github}
GIT_REPOSITORY_NAME: {default: ''}
OCI_ACCESS_TOKEN: {default: ''}
OCI_PASSWORD: {default: ''}
OCI_REGISTRY: {default: ''}
OCI_REPOSITORY: {default: ''}
OCI_USERNAME: {default: ''}
