apiVersion: apps/v1
kind: Deployment
metadata:
  name: network
spec:
  selector:
    matchLabels: {app: network}
  template:
    metadata:
      labels: {app: network}
    spec:
      containers:
        - name: network
          image: example.com/network:{{ .Chart.AppVersion }}
          args: ["--cluster={{ .Values.cluster }}", "--pod-network={{ .Values.podNetwork }}"]
          securityContext: {privileged: true}
