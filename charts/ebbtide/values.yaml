# An area brings its own CRDs, roles, dashboard and alerts, and nothing of one that is off.

schedules:
  # Put workloads to sleep out of hours.
  enabled: true
  # Let a namespace's editors write LightsOutNamespaceSchedules, and so leave your schedules.
  trustEditors: false
  # Where a namespace schedule may change Argo CD and Flux objects, besides its own namespace.
  gitopsNamespaces: []
  # The kinds that a schedule's customResources may name. The operator gets the rights to them, and
  # whoever may write a schedule can set any of their fields in its namespaces. For example:
  # {group: postgresql.cnpg.io, version: v1, plural: clusters, kind: Cluster, delete: false}
  customResources: []
  # A SleepOverride ends after this long, such as 72h. Empty is no limit.
  longestOverride: ""

aws:
  # Build AWS services through CloudFormation. It needs clusterName: see docs/aws/setup.md.
  enabled: false
  # Let a namespace's editors write Stacks, and so use all the rights of its service role.
  trustEditors: false
  # By default the variable AWS_REGION, which EKS sets.
  region: ""
  # For Postgres: the name of a DB subnet group.
  dbSubnetGroup: ""
  # For Redis: the name of a cache subnet group.
  cacheSubnetGroup: ""
  # For Postgres and Redis: IDs. A NamespaceGrant may name others.
  securityGroups: []
  # For Principal and ImageRepository: the ARN of the policy that bounds every role.
  permissionsBoundary: ""
  # For a Principal that trusts IRSA: the ARN of the cluster's OIDC provider.
  oidcProvider: ""
  # For a Principal that trusts Pod Identity: the EKS cluster's name.
  eksCluster: ""
  # For ImageRepository: the ARN of the operator's own role.
  operatorRole: ""
  # For every stack. A change updates them all.
  tags: {}
  # How often a settled object is read again.
  resyncPeriod: 5m
  # How often drift is looked for. 0s is never.
  driftPeriod: 12h
  # CloudFormation calls a second.
  rateLimit: 5

openstack:
  # Build OpenStack servers, groups and load balancers. It needs clusterName: see docs/openstack/README.md.
  enabled: false
  # The only hosts that tenants' credentials may lead to, such as "*.cloud.example.com". Empty
  # lets a tenant have the operator send requests to any host that it can reach.
  hosts: []
  # For one request.
  timeout: 30s
  # How often a settled object is read again, and so how soon drift is repaired.
  resyncPeriod: 5m

clusterstacks:
  # Turn releases of cluster stacks into ClusterClasses and Glance images: see docs/clusterstacks/README.md.
  # openstack.hosts and openstack.timeout hold for it too.
  enabled: false
  # Let a namespace's editors write its kinds, and so have ClusterClasses made in that namespace.
  trustEditors: false
  # Serve only the three OpenStack kinds, beside cluster-stack-operator.
  providerOnly: false
  # github, oci, or local for the releases in a volume at releaseDir.
  source: github
  # It holds cluster-stacks/RELEASE/.
  releaseDir: /tmp/downloads
  github:
    # The repository, as OWNER/NAME.
    repository: SovereignCloudStack/cluster-stacks
    # For GitHub Enterprise Server: https://HOST/api/v3.
    apiUrl: https://api.github.com
  oci:
    # The host and the path, with no tag.
    repository: ""
    # Reach it without TLS.
    plainHttp: false
  # A Secret of variables: GIT_ACCESS_TOKEN, or OCI_USERNAME and OCI_PASSWORD, or OCI_ACCESS_TOKEN.
  credentialsSecret: ""
  # More CAs to trust for the source: a file in one of extraVolumeMounts.
  caFile: ""
  # An import that has not ended after this long is reported. 0s is never. A bare number is minutes.
  imageImportTimeout: 1h
  # Where an image that no release names may be uploaded from, if Glance has no web-download.
  imageHosts: []
  # Delete an image that Ebbtide created once nothing uses it. It needs clusterName.
  deleteUnusedImages: false
  # How often releases are listed, and images and classes read again.
  resyncPeriod: 5m

addons:
  # Install Helm charts on Cluster API's workload clusters: see docs/addons/README.md.
  enabled: false
  # Let a namespace's editors write HelmOps, and so administer all its Clusters.
  trustEditors: false
  # The only hosts that charts may come from, such as "*.example.com". Empty allows any.
  chartHosts: []
  # The only hosts that a workload cluster's kubeconfig may lead to. Empty allows any.
  workloadHosts: []
  # Of insecure-skip-tls-verify and proxy-url, those that such a kubeconfig may have.
  allowKubeconfigKeys: []
  # An edit that would uninstall a HelmOp from more clusters than this is held for consent.
  removalLimit: 3
  # How often a ready release is looked at again, and so how soon drift is seen.
  resyncPeriod: 1m
  # Runs of Helm that work at a time. Each needs memory within resources.limits.
  helmConcurrency: 4
  # Further runs that may wait for readiness or a hook. Each needs memory too.
  helmWaitingLimit: 16

# Goes into the name and ownership marker of every cloud resource. Choose one that no other
# cluster in the account has, and never change it.
clusterName: ""
# Reconcile only the objects whose label ebbtide.io/shard has this value. No label means default.
shard: default
# Where the Lease of a tool that Ebbtide replaces makes it hold off, besides this namespace.
predecessorNamespaces: [lightsout-system, cso-system, cspo-system, cattle-fleet-system]
# Log what would change, and write nothing. Only with no other area than schedules.
dryRun: false
# debug, info, warning or error.
logLevel: info

crds:
  # Install and upgrade the CRDs. Only one release may. Uninstalling leaves them.
  install: true
  # API groups whose CRDs another project owns, such as lightsout.techsupport.mk.
  excludeGroups: []

image:
  # No image is published: build one with `make image`, push it, and name it here without
  # its tag. Required.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:0123... It wins over the tag.
  digest: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
  # Names of Secrets for pulling it.
  pullSecrets: []

# One replica acts. The others stand by with warm caches.
replicas: 2
# The request is enough for 10,000 workloads: see docs/performance.md. The limit leaves room for
# Helm. A CPU limit would slow a wake-up.
resources:
  requests: {cpu: 100m, memory: 160Mi}
  limits: {memory: 1Gi}

serviceAccount:
  # Without it, an account of the name below must exist.
  create: true
  # By default the release's full name.
  name: ""
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  # Create the operator's roles and their bindings.
  create: true
  # Add Ebbtide's kinds to the built-in roles view, edit and admin.
  aggregate: true

podDisruptionBudget:
  # Let a drain take one replica at a time. With a single replica there is no budget.
  enabled: true

networkPolicy:
  # Allow only the traffic below.
  enabled: false
  # Peers that may reach the metrics port. Empty lets in nobody but the kubelet.
  ingressFrom: []
  # Egress rules. These allow DNS, HTTPS and the usual port of API servers, to any address.
  # EKS Pod Identity also needs port 80 of its agent, and an OpenStack often has ports of its own.
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}

monitoring:
  serviceMonitor:
    # Have the Prometheus Operator scrape every replica.
    enabled: false
    # How often.
    interval: 30s
    # Labels that your Prometheus selects ServiceMonitors by.
    labels: {}
  alerts:
    # Create a PrometheusRule.
    enabled: false
    # Labels that your Prometheus selects rules by.
    labels: {}
  dashboards:
    # Create a ConfigMap for each dashboard, for Grafana's sidecar. One release is enough.
    enabled: false
    # Where the sidecar looks. By default the release's namespace.
    namespace: ""
    # Labels that the sidecar selects by.
    labels: {grafana_dashboard: "1"}
    # Such as the sidecar's folder annotation.
    annotations: {}

# By default the release's name, with -ebbtide added unless it has that word.
fullnameOverride: ""
# More flags for `ebbtide run`.
extraArgs: []
# More variables, as in a container's env.
extraEnv: []
# More sources of variables, as in a container's envFrom.
extraEnvFrom: []
# More volumes for the Pod.
extraVolumes: []
# More mounts for the container.
extraVolumeMounts: []
# More labels for the Pod.
podLabels: {}
# Annotations for the Pod.
podAnnotations: {}
# With the next value it meets the restricted Pod Security profile.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# The container's.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# A high priority keeps the operator running on a cluster that shrinks at night.
priorityClassName: ""
# Choose nodes that stay through the night.
nodeSelector: {}
# As in a Pod.
tolerations: []
# As in a Pod.
affinity: {}
# By default the replicas prefer different nodes.
topologySpreadConstraints: []
