# Made from commit 5732528 by hack/golden.py. Do not edit.
ebbtide:
  --version: {takes: nothing}
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide run:
  --controllers: {takes: a value}
  --shard: {takes: a value}
  --kubeconfig:
    takes: a value
    variables: [EBBTIDE_KUBECONFIG]
  --http-address: {takes: a value}
  --leader-elect: {takes: nothing}
  --no-leader-elect: {takes: nothing}
  --operator-namespace: {takes: a value}
  --gitops-namespaces: {takes: a value}
  --custom-resources: {takes: a value}
  --longest-override: {takes: a value}
  --predecessor-namespaces: {takes: a value}
  --watch-timeout: {takes: a value}
  --dry-run: {takes: nothing}
  --log-level: {takes: a value}
  --log-format: {takes: a value}
  --cluster-name: {takes: a value}
  --aws-region: {takes: a value}
  --aws-db-subnet-group: {takes: a value}
  --aws-cache-subnet-group: {takes: a value}
  --aws-security-groups: {takes: a value}
  --aws-permissions-boundary: {takes: a value}
  --aws-oidc-provider: {takes: a value}
  --aws-eks-cluster: {takes: a value}
  --aws-operator-role: {takes: a value}
  --aws-tags: {takes: a value}
  --aws-poll-period: {takes: a value}
  --aws-resync-period: {takes: a value}
  --aws-drift-period: {takes: a value}
  --aws-rate-limit: {takes: a value}
  --openstack-hosts: {takes: a value}
  --openstack-timeout: {takes: a value}
  --openstack-poll-period: {takes: a value}
  --openstack-resync-period: {takes: a value}
  --provider-only: {takes: nothing}
  --source: {takes: a value}
  --local: {takes: nothing}
  --release-dir: {takes: a value}
  --git-org-name: {takes: a value}
  --git-repository-name: {takes: a value}
  --github-api-url: {takes: a value}
  --oci-repository: {takes: a value}
  --oci-plain-http: {takes: nothing}
  --source-ca-file: {takes: a value}
  --image-import-timeout: {takes: a value}
  --image-import-attempts: {takes: a value}
  --image-hosts: {takes: a value}
  --delete-unused-images: {takes: nothing}
  --clusterstacks-poll-period: {takes: a value}
  --clusterstacks-resync-period: {takes: a value}
  --chart-hosts: {takes: a value}
  --workload-hosts: {takes: a value}
  --allow-kubeconfig-keys: {takes: a value}
  --addons-removal-limit: {takes: a value}
  --addons-poll-period: {takes: a value}
  --addons-resync-period: {takes: a value}
  --helm: {takes: a value}
  --helm-concurrency: {takes: a value}
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide crds:
  --controllers:
    takes: a value
    variables: [EBBTIDE_CONTROLLERS]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide validate:
  --filename:
    takes: a value
    repeats: true
    variables: [EBBTIDE_FILENAME]
  -f:
    takes: a value
    repeats: true
    variables: [EBBTIDE_FILENAME]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: [--filename, -f]
ebbtide plan:
  --filename:
    takes: a value
    repeats: true
    variables: [EBBTIDE_FILENAME]
  -f:
    takes: a value
    repeats: true
    variables: [EBBTIDE_FILENAME]
  --at:
    takes: a value
    variables: [EBBTIDE_AT]
  --output:
    takes: a value
    variables: [EBBTIDE_OUTPUT]
    enum: [text, json]
    default: text
  -o:
    takes: a value
    variables: [EBBTIDE_OUTPUT]
    enum: [text, json]
    default: text
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: [--filename, -f]
ebbtide status:
  --namespace:
    takes: a value
    variables: [EBBTIDE_NAMESPACE]
  -n:
    takes: a value
    variables: [EBBTIDE_NAMESPACE]
  --kubeconfig:
    takes: a value
    variables: [EBBTIDE_KUBECONFIG]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide wake: &id001
  argument 1: {takes: a value}
  --for: {takes: a value}
  --reason: {takes: a value}
  --wait: {takes: nothing}
  --timeout: {takes: a value, default: 30m}
  --kubeconfig:
    takes: a value
    variables: [EBBTIDE_KUBECONFIG]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: [argument 1, --for]
ebbtide sleep: *id001
ebbtide restore:
  --namespace:
    takes: a value
    variables: [EBBTIDE_NAMESPACE]
  -n:
    takes: a value
    variables: [EBBTIDE_NAMESPACE]
  --timeout: {takes: a value, default: 10s}
  --kubeconfig:
    takes: a value
    variables: [EBBTIDE_KUBECONFIG]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide sandbox:
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide sandbox up:
  --dir:
    takes: a value
    variables: [EBBTIDE_DIR]
    default: .sandbox
  --with:
    takes: a value
    variables: [EBBTIDE_WITH]
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
ebbtide sandbox down:
  --dir:
    takes: a value
    variables: [EBBTIDE_DIR]
    default: .sandbox
  --help: {takes: nothing}
  -h: {takes: nothing}
  required: []
