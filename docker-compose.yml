# The operator against a local control plane, with Prometheus and Grafana: see docs/contributing/image.md.
name: ebbtide

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges"]

services:
  control-plane:
    <<: *confined
    build: {context: ., target: sandbox}
    # It takes a lock beside its programs.
    read_only: false
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - sandbox:/sandbox
      - ./examples:/examples:ro
    healthcheck:
      test: test -e /tmp/up && kubectl get --raw /readyz
      interval: 3s
      start_period: 5m
    stop_grace_period: 30s
    # The name and the port are the operator's, which has no network of its own.
    networks:
      default: {aliases: [ebbtide]}
    ports: ["127.0.0.1:${OPERATOR_PORT:-8080}:8080"]

  operator:
    <<: *confined
    build: .
    command: [run, --kubeconfig=/sandbox/kubeconfig, "--http-address=:8080"]
    environment:
      EBBTIDE_OPERATOR_NAMESPACE: kube-system
    # The API server listens on loopback only, so the operator shares that loopback.
    network_mode: service:control-plane
    depends_on:
      control-plane: {condition: service_healthy, restart: true}
    # It exits when it loses its Lease, as it does when a laptop sleeps.
    restart: on-failure
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - sandbox:/sandbox:ro

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/config/prometheus.yaml, --storage.tsdb.path=/tmp/data]
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - ./hack/compose/prometheus.yaml:/config/prometheus.yaml:ro
      - ./charts/ebbtide/alerts:/alerts:ro
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./hack/compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/ebbtide.yaml:ro
      - ./hack/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/ebbtide.yaml:ro
      - ./charts/ebbtide/dashboards:/dashboards:ro
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]

volumes:
  sandbox:
