# This is a whole environment. Apply it to the namespace "default" of a sandbox that was started
# with `ebbtide sandbox up --with aws,openstack`.
apiVersion: ebbtide.io/v1alpha1
kind: SleepPolicy
metadata:
  name: office-hours
spec:
  timezone: Europe/Berlin
  awake: [Mon-Fri 07:00-19:00]
  holidays: [berlin]
  leadTime: 20m   # The database and the servers start at 06:40.
---
apiVersion: ebbtide.io/v1alpha1
kind: HolidayCalendar
metadata:
  name: berlin
spec:
  country: DE
  subdivision: BE
  dates:
    - {from: "2027-12-24", to: "2027-12-31", name: Winter closure}
---
apiVersion: aws.ebbtide.io/v1alpha1
kind: Postgres
metadata:
  name: orders
spec:
  engineVersion: "17"
  sleep: Stop
---
apiVersion: openstack.ebbtide.io/v1alpha1
kind: InstanceSet
metadata:
  name: search
spec:
  sleep: Stop
  sharedConfig:
    flavorName: d1.ram1cpu1
    imageName: Ubuntu-Server-24.04-LTS-20260101
    portConfig:
      - network: {name: dev-network}
  instanceConfig:
    - name: search-1
    - name: search-2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: api, image: example.invalid/api}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    ebbtide.io/wake-order: "1"   # It wakes after the api, whose order is 0.
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: example.invalid/web}]
