apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    # Grafana works out $__rate_interval from this scrape interval.
    jsonData: {timeInterval: 5s}
