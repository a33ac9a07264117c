# Each area that you enable brings its own CRDs, roles, dashboard and alerts.
# The chart installs nothing for an area that is disabled.

schedules:
  # Put workloads to sleep out of hours.
  enabled: true
  # Let a namespace's editors write SleepPolicies and LightsOutNamespaceSchedules. With one, they
  # can take their namespace out of every cluster schedule.
  trustEditors: false
  # Let namespace schedules change Argo CD and Flux objects in these namespaces, as well as in
  # their own.
  gitopsNamespaces: []
  # Let a schedule's customResources name these kinds. The operator gets the permissions for them,
  # and whoever may write a schedule can set any of their fields in its namespaces. For example:
  # {group: postgresql.cnpg.io, version: v1, plural: clusters, kind: Cluster, delete: false}
  customResources: []
  # End every SleepOverride after this long, such as 72h. If this is empty, there is no limit.
  longestOverride: ""

waker:
  # Answer the requests for sleeping Services with a page, from which their namespace can be woken.
  # It applies to policies with wakeOnRequest, and lets the operator write EndpointSlices. See
  # docs/schedules/on-demand.md.
  enabled: false
  # Run this many replicas. They take their image, their security contexts and their choice of nodes
  # from the operator's values, but none of its variables, volumes, labels or annotations.
  replicas: 2
  # Listen on these ports. Each exposed port of a sleeping Service needs one. Choose a range that
  # none of your applications uses.
  ports: 20000-21999
  # Let requests keep at most this many namespaces of the cluster awake outside their hours.
  maxAwake: 25
  # Send the page with this status. Choose 200 if your ingress controller replaces the body of a 503.
  pageStatus: 503
  # Let each replica have at most this many connections at a time.
  maxConnections: 512
  # Keep a replica answering for this many seconds after it is told to stop, while the operator
  # takes it out of the sleeping Services.
  shutdownSeconds: 20
  # With networkPolicy.enabled, let these peers reach the ports above. Name your ingress controller.
  ingressFrom: []
  # The memory request is enough for 1,000 sleeping Services (see docs/performance.md).
  resources:
    requests: {cpu: 20m, memory: 80Mi}
    limits: {memory: 256Mi}
  # Add these labels to the Pod. With a sidecar, the waker would demand mutual TLS.
  podLabels: {sidecar.istio.io/inject: "false"}
  # Add these annotations to the Pod.
  podAnnotations: {}

idleness:
  # Count each namespace's requests by the metrics of traefik, istio, envoy-gateway or
  # ingress-nginx. Traffic then extends a wake, and policies with sleepWhenIdle take effect.
  preset: ""
  # Count them with this query instead. It gives the number of requests in the last $window, with
  # the label namespace.
  query: ""
  # Ask the Prometheus at this address. If the address has a password, leave this empty, and set the
  # variable EBBTIDE_PROMETHEUS_URL from a Secret with extraEnv.
  prometheusUrl: ""
  # Send Prometheus the bearer token in this file. Mount it with extraVolumeMounts.
  tokenFile: ""
  # Also trust the CAs in this file. Mount it with extraVolumeMounts.
  caFile: ""
  # Count a namespace as idle while it gets at most this many requests a minute.
  threshold: 0
  # Count a namespace that has an Ingress or an HTTPRoute, but no series, as idle. Set this only if
  # every request passes through the ingress controller that the query reads.
  idleWithoutSeries: false
  # Query Prometheus this often.
  pollPeriod: 1m

web:
  # Run the portal, in which people without kubectl see and wake their namespaces. See
  # docs/portal/setup.md.
  enabled: false
  # People reach the portal at this address, such as https://sleep.example.com. Notifications link
  # to it, even if another Helm release runs the portal.
  publicUrl: ""
  # Run this many replicas. They take their image, their security contexts and their choice of nodes
  # from the operator's values, but none of its variables, volumes, labels or annotations.
  replicas: 2
  # Show this label of a namespace as its team.
  teamLabel: team
  # Price the savings with the PriceList of this name.
  priceList: default
  # Take a user's name from this header of oauth2-proxy. X-Forwarded-User has the OIDC subject.
  userHeader: X-Forwarded-Email
  # Put this before each user's name, if your RoleBindings have a prefix such as "oidc:".
  userPrefix: ""
  # Put this before each group's name, if your RoleBindings have a prefix such as "oidc:".
  groupPrefix: ""
  # Accept a bearer token only if it is for one of these audiences.
  tokenAudiences: [ebbtide]
  oauth2Proxy:
    # Sign people in with oauth2-proxy, as a second container. Without it, only tokens sign in.
    enabled: true
    # Name an image of oauth2-proxy 7 here, with its tag.
    image: ""
    # Sign in with the OIDC provider at this address.
    issuerUrl: ""
    # Take oauth2-proxy's variables from the Secret of this name. It has OAUTH2_PROXY_CLIENT_ID,
    # OAUTH2_PROXY_CLIENT_SECRET, OAUTH2_PROXY_COOKIE_SECRET and OAUTH2_PROXY_BASIC_AUTH_PASSWORD.
    secret: ""
    # Pass these further flags to oauth2-proxy, such as "--scope=openid email groups".
    extraArgs: []
    # Set the container's resources.
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 128Mi}
  # With networkPolicy.enabled, let these peers reach the pages and the API. Name your ingress
  # controller, and any pipeline that runs in the cluster.
  ingressFrom: []
  # The memory request is enough for 2,000 namespaces (see docs/performance.md).
  resources:
    requests: {cpu: 20m, memory: 120Mi}
    limits: {memory: 384Mi}
  # Add these labels to the Pod.
  podLabels: {}
  # Add these annotations to the Pod.
  podAnnotations: {}

notifications:
  # Let the operator read the Secrets of these names in its namespace, which hold the URLs of
  # NotificationChannels. See docs/schedules/notifications.md.
  secrets: []

savings:
  # Let these RBAC subjects read all ledgers and prices, in the portal and with `ebbtide report`.
  # For example: {kind: Group, name: finance}. See docs/schedules/savings.md.
  readers: []
  # Let these RBAC subjects read the prices. The portal then shows them their own namespaces'
  # savings in money, and not only in hours.
  priceReaders: []
  # Keep the ledgers of at most this many deleted namespaces. The oldest go first.
  maxDeletedNamespaces: 10000

aws:
  # Build AWS services through CloudFormation, and put existing ones to sleep. This needs
  # clusterName. See docs/aws/setup.md and docs/sleep-targets/README.md.
  enabled: false
  # Serve only AWSSleepTargets. The operator then gets no access to Secrets, and of the values below
  # it reads only region, resyncPeriod and rateLimit.
  sleepTargetsOnly: false
  # Let a namespace's editors write Stacks. With one, they can use all the permissions of the
  # service role that their NamespaceGrant names.
  trustEditors: false
  # Create stacks in this region, and look there for the resources of sleep targets. If this is
  # empty, the variable AWS_REGION is used, which EKS sets.
  region: ""
  # Put every Postgres in the DB subnet group of this name.
  dbSubnetGroup: ""
  # Put every Redis in the cache subnet group of this name.
  cacheSubnetGroup: ""
  # Give every Postgres and Redis the security groups with these IDs. A NamespaceGrant may name
  # other groups.
  securityGroups: []
  # Give every IAM role the permissions boundary with this ARN. Principal and ImageRepository
  # need it.
  permissionsBoundary: ""
  # Give the ARN of the cluster's OIDC provider. A Principal that trusts IRSA needs it.
  oidcProvider: ""
  # Give the name of the EKS cluster. A Principal that trusts Pod Identity needs it.
  eksCluster: ""
  # Give the ARN of the operator's own IAM role. ImageRepository needs it to make pull Secrets.
  operatorRole: ""
  # Put these tags on every stack. If you change them, every stack is updated.
  tags: {}
  # Read the stack or the resources of a settled object again after this long.
  resyncPeriod: 5m
  # Look for drift this often. With 0s, Ebbtide never looks for it.
  driftPeriod: 12h
  # Make at most this many calls to CloudFormation each second. Sleep targets make at most as many
  # to each service in each account and region.
  rateLimit: 5

openstack:
  # Build or import OpenStack networks, servers and load balancers, and put existing servers to sleep.
  # This needs clusterName. See docs/openstack/README.md.
  enabled: false
  # Let teams' credentials name only these hosts, such as "*.cloud.example.com". If this is empty,
  # a team can make the operator send requests to any host that the operator can reach.
  hosts: []
  # Give up on a request to OpenStack after this long.
  timeout: 30s
  # Read the resources of a settled object again after this long. Drift is repaired then.
  resyncPeriod: 5m

clusterstacks:
  # Turn releases of cluster stacks into ClusterClasses and Glance images. openstack.hosts and
  # openstack.timeout apply to this area too. See docs/clusterstacks/README.md.
  enabled: false
  # Let a namespace's editors write this area's kinds. With those, they can have ClusterClasses
  # created in their namespace.
  trustEditors: false
  # Serve only the three OpenStack kinds, so that cluster-stack-operator can serve the others.
  providerOnly: false
  # Install each release's add-ons, such as the CNI, on the workload clusters that have its class.
  # addons.workloadHosts and addons.allowKubeconfigKeys apply to them too. See
  # docs/clusterstacks/cluster-addons.md.
  clusterAddons: false
  # Keep Cluster API from upgrading a control plane until the add-ons of its new class have been
  # applied. This needs clusterAddons. While the operator is stopped, no upgrade can begin.
  holdUpgrades: false
  # Download releases from github or from an oci registry. With local, Ebbtide downloads nothing,
  # and uses the releases in a volume that you mount at releaseDir.
  source: github
  # Keep the releases in this folder, each under cluster-stacks/RELEASE/.
  releaseDir: /tmp/downloads
  github:
    # Download releases from this repository. Write it as OWNER/NAME.
    repository: SovereignCloudStack/cluster-stacks
    # Reach GitHub's API at this address. For GitHub Enterprise Server, use https://HOST/api/v3.
    apiUrl: https://api.github.com
  oci:
    # Download releases from this repository. Give its host and its path, with no tag.
    repository: ""
    # Reach the registry without TLS.
    plainHttp: false
  # Log in to the source with the variables in the Secret of this name. It has GIT_ACCESS_TOKEN,
  # or OCI_USERNAME and OCI_PASSWORD, or OCI_ACCESS_TOKEN.
  credentialsSecret: ""
  # Also trust the CAs in this file when downloading releases. Mount it with extraVolumeMounts.
  caFile: ""
  # Report an image import that has not ended after this long. With 0s, none is reported.
  # A number without a unit means minutes.
  imageImportTimeout: 1h
  # If Glance has no web-download, Ebbtide downloads an image itself and uploads it. For an image
  # that no release names, it does so only from these hosts.
  imageHosts: []
  # Delete an image that Ebbtide created once nothing uses it. This needs clusterName.
  deleteUnusedImages: false
  # List the releases, and read the images, ClusterClasses and add-ons, again after this long.
  resyncPeriod: 5m

addons:
  # Install Helm charts on Cluster API's workload clusters. See docs/addons/README.md.
  enabled: false
  # Let a namespace's editors write HelmOps. With one, they can administer every Cluster in their
  # namespace.
  trustEditors: false
  # Download charts only from these hosts, such as "*.example.com". If this is empty, any host is
  # allowed.
  chartHosts: []
  # Let a workload cluster's kubeconfig name only these hosts. If this is empty, any host is
  # allowed.
  workloadHosts: []
  # Accept a kubeconfig that sets insecure-skip-tls-verify or proxy-url only if that key is listed
  # here.
  allowKubeconfigKeys: []
  # Ask for consent before an edit uninstalls an add-on from more clusters than this.
  removalLimit: 3
  # Check a ready release again after this long. Drift is noticed then.
  resyncPeriod: 1m
  # Let at most this many runs of Helm work at a time. Their memory counts against resources.limits.
  helmConcurrency: 4
  # Let this many more runs of Helm wait for readiness or for a hook. They need memory too.
  helmWaitingLimit: 16

# This name goes into the name and the ownership marker of every cloud resource. Choose one that no
# other cluster in the account has, and never change it.
clusterName: ""
# Reconcile only the objects whose label ebbtide.io/shard has this value. An object without the
# label belongs to the shard default.
shard: default
# Look for the Leases of the tools that Ebbtide replaces in these namespaces, and in its own.
# While such a tool holds its Lease, the area that replaces it changes nothing.
predecessorNamespaces: [lightsout-system, cso-system, cspo-system, cattle-fleet-system]
# Log what would change, and write nothing. This covers schedules and sleep targets. The aws and
# openstack areas then build nothing. To use it, disable clusterstacks and addons.
dryRun: false
# Log only lines of this level or above: debug, info, warning or error.
logLevel: info

crds:
  # Install and upgrade the CRDs. Only one Helm release may do so. Uninstalling leaves the CRDs.
  install: true
  # Leave out the CRDs of these API groups, such as lightsout.techsupport.mk, because another
  # project owns them.
  excludeGroups: []

image:
  # Name the operator's image here, without its tag. If this is empty, you must set it: build the
  # image with `make image`, and push it to your registry.
  repository: ""
  # Use this tag. If this is empty, the chart's appVersion is used.
  tag: ""
  # Use the image with this digest, such as sha256:0123..., instead of the tag.
  digest: ""
  # Set the image's pull policy to Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
  # Pull the image with the Secrets of these names.
  pullSecrets: []

# Run this many replicas. One is the leader, and the others stand by with up-to-date caches.
replicas: 2
# The memory request is enough for 10,000 workloads (see docs/performance.md), and the limit leaves
# room for Helm. There is no CPU limit, because one would slow down waking.
resources:
  requests: {cpu: 100m, memory: 160Mi}
  limits: {memory: 1Gi}

serviceAccount:
  # Create the ServiceAccount. If this is false, one with the name below must exist.
  create: true
  # Name the ServiceAccount. If this is empty, the Helm release's full name is used.
  name: ""
  # Put these annotations on the ServiceAccount, such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  # Create the operator's roles and their bindings.
  create: true
  # Add Ebbtide's kinds to the built-in roles view, edit and admin.
  aggregate: true

podDisruptionBudget:
  # Let a drain evict only one replica at a time. With a single replica, no budget is created.
  enabled: true

networkPolicy:
  # Create a NetworkPolicy that allows only the traffic below.
  enabled: false
  # Let these peers reach the metrics port. If this is empty, only the kubelet can reach it.
  ingressFrom: []
  # Allow this outgoing traffic. The defaults allow DNS, HTTPS and the usual port of API servers, to
  # any address. EKS Pod Identity also needs port 80 of its agent, and OpenStack often needs others.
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
    # Scrape this often.
    interval: 30s
    # Set the labels by which your Prometheus selects ServiceMonitors.
    labels: {}
  alerts:
    # Create a PrometheusRule with the alerts.
    enabled: false
    # Set the labels by which your Prometheus selects rules.
    labels: {}
  dashboards:
    # Create a ConfigMap for each dashboard, for Grafana's sidecar. If several Helm releases run
    # the same areas, enable this in only one.
    enabled: false
    # Put the ConfigMaps in this namespace. If this is empty, the Helm release's namespace is used.
    namespace: ""
    # Set the labels by which the sidecar selects ConfigMaps.
    labels: {grafana_dashboard: "1"}
    # Put these annotations on the ConfigMaps, such as the one that names the sidecar's folder.
    annotations: {}

# Give the chart's objects this name. If this is empty, the Helm release's name is used, with
# -ebbtide added unless it already contains that word.
fullnameOverride: ""
# Pass these further flags to `ebbtide run`. docs/reference/flags.md lists them.
extraArgs: []
# Add these variables to the container's env.
extraEnv: []
# Add these sources of variables to the container's envFrom.
extraEnvFrom: []
# Add these volumes to the Pod.
extraVolumes: []
# Add these volume mounts to the container.
extraVolumeMounts: []
# Add these labels to the Pod.
podLabels: {}
# Add these annotations to the Pod.
podAnnotations: {}
# Set the Pod's security context. Together with securityContext, the default meets the restricted
# Pod Security profile.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# Set the container's security context.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Give the Pod this priority class. A high priority keeps the operator running on a cluster that
# removes nodes at night.
priorityClassName: ""
# Run the Pod only on nodes with these labels. Choose nodes that stay through the night.
nodeSelector: {}
# Give the Pod these tolerations.
tolerations: []
# Give the Pod this affinity.
affinity: {}
# Spread the replicas with these constraints. If this is empty, they prefer different nodes.
topologySpreadConstraints: []
