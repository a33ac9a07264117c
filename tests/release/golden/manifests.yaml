# Made from commit 5732528 by hack/golden.py. Do not edit.
apiVersion: aws.ebbtide.io/v1alpha1
kind: Principal
metadata: {name: shop}
spec: {serviceAccount: shop}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: S3Bucket
metadata: {name: uploads}
spec:
  access:
  - {principal: shop, level: ReadWrite}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: SQSQueue
metadata: {name: orders}
spec:
  fifo: true
  maxReceiveCount: 5
  access:
  - {principal: shop, level: ReadWrite}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: ImageRepository
metadata: {name: images}
spec:
  keepImages: 100
  access:
  - {principal: shop, level: Read}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: Postgres
metadata: {name: db}
spec: {engineVersion: '17', instanceCount: 1, secret: db-credentials, sleep: Stop}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: Redis
metadata: {name: cache}
spec: {nodeType: cache.t4g.micro, nodeCount: 2}
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: SecurityGroup
metadata: {name: pg}
spec:
  name: dev-example-pg-sg
  allowSelfIPv4: true
  allowEgressAllIPv4: true
  allowEgressAllIPv6: true
  rules:
    ingress:
    - protocol: tcp
      port: 22
      remoteIpPrefix: [0.0.0.0/0]
    - protocol: tcp
      port: 80
      remoteIpPrefix: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]
    - protocol: tcp
      ethertype: IPv4
      description: Internal HTTPS
      portRangeMin: 443
      portRangeMax: 443
      remoteIpPrefix: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: InstanceSet
metadata: {name: pg}
spec:
  sleep: Shelve
  sharedConfig:
    flavorName: d1.ram1cpu1
    securityGroups:
    - {ref: pg}
    portConfig:
    - network: {name: dev-network}
      adminStateUp: true
      fixedIps:
      - subnet: {cidr: 10.0.0.0/24}
    blockDevices:
    - image: {nameRegex: ^Ubuntu-Server-24.04-LTS.*, mostRecent: true, visibility: public}
      volumeSize: 10
      volumeType: ceph-ssd
      deleteOnTermination: true
  instanceConfig:
  - {name: dev-example-pg-01}
  - {name: dev-example-pg-02}
  - {name: dev-example-pg-03}
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: LoadBalancer
metadata: {name: pg}
spec:
  name: dev-example-pg-balancer
  vipAddress: 10.0.0.100
  vipNetwork: {name: dev-network}
  vipSubnet: {cidr: 10.0.0.0/24}
  listeners:
  - name: HTTP
    protocol: TCP
    protocolPort: 80
    pools:
    - name: default
      protocol: TCP
      lbMethod: ROUND_ROBIN
      members:
      - {instanceSet: pg, protocolPort: 30443}
  - name: HTTPS
    protocol: TCP
    protocolPort: 443
    pools:
    - name: default
      protocol: TCP
      lbMethod: ROUND_ROBIN
      healthMonitor: {type: TCP, delay: 10, timeout: 5, maxRetries: 3}
      members:
      - {instanceSet: pg, protocolPort: 30443}
---
apiVersion: lightsout.techsupport.mk/v1alpha1
kind: LightsOutNamespaceSchedule
metadata:
  name: office-hours
  annotations: {ebbtide.io/holidays: berlin, ebbtide.io/lead-time: 20m}
spec: {upscale: 0 7 * * 1-5, downscale: 0 19 * * 1-5, timezone: Europe/Berlin}
---
apiVersion: ebbtide.io/v1alpha1
kind: HolidayCalendar
metadata: {name: berlin}
spec:
  country: DE
  subdivision: BE
  dates:
  - {from: '2027-12-24', to: '2027-12-31', name: Winter closure}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: Postgres
metadata: {name: orders}
spec: {engineVersion: '17', sleep: Stop}
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: InstanceSet
metadata: {name: search}
spec:
  sleep: Stop
  sharedConfig:
    flavorName: d1.ram1cpu1
    imageName: Ubuntu-Server-24.04-LTS-20260101
    portConfig:
    - network: {name: dev-network}
  instanceConfig:
  - {name: search-1}
  - {name: search-2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - {name: api, image: example.invalid/api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {ebbtide.io/wake-order: '1'}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - {name: web, image: example.invalid/web}
---
apiVersion: lightsout.techsupport.mk/v1alpha1
kind: LightsOutSchedule
metadata: {name: office-hours}
spec:
  upscale: 0 7 * * 1-5
  downscale: 0 19 * * 1-5
  timezone: Europe/Berlin
  namespaceSelector:
    matchLabels: {env: dev}
  excludeLabels:
    matchLabels: {always-on: 'true'}
  upscaleRateLimit: {batchSize: 20, delayBetweenBatches: 5s}
  argoCD: {}
  fluxCD: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: support
  labels: {env: dev}
---
apiVersion: lightsout.techsupport.mk/v1alpha1
kind: LightsOutNamespaceSchedule
metadata: {name: late-shift, namespace: support}
spec: {upscale: 0 12 * * mon-fri, downscale: 30 23 * * mon-fri, timezone: Europe/Berlin}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: docker-demo}
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.1.0.0/16]
---
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmOp
metadata: {name: cni}
spec:
  targets:
  - {clusterName: docker-demo}
  - clusterSelector:
      matchLabels: {cni: demo}
  defaultNamespace: cni-system
  correctDrift: {enabled: true}
  helm:
    repo: http://127.0.0.1:8879
    chart: demo-cni
    version: 1.x
    values: {cluster: '${ .ClusterName }'}
    templateValues: {pools: '${- range .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks }

        - cidr: ${ . }

        ${- end }'}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmOp
metadata: {name: broken}
spec:
  targets:
  - {clusterName: docker-demo}
  - clusterSelector:
      matchLabels: {cni: demo}
  defaultNamespace: cni-system
  correctDrift: {enabled: true}
  helm:
    repo: http://127.0.0.1:8879
    chart: demo-cni
    version: 1.x
    values: {broken: '${ .NoSuchField }'}
    templateValues: {pools: '${- range .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks }

        - cidr: ${ . }

        ${- end }'}
---
apiVersion: ebbtide.io/v1alpha1
kind: SleepOverride
metadata: {name: late, namespace: support}
spec: {state: Up, until: '2027-12-23T02:00:00Z'}
