# The resources from old_resources.py sleep whenever the namespace `default` does.
apiVersion: aws.ebbtide.io/v1alpha1
kind: AWSSleepTarget
metadata:
  name: legacy
spec:
  types: [EC2Instance, DBInstance]
---
apiVersion: ebbtide.io/v1alpha1
kind: SleepPolicy
metadata:
  name: always-awake
spec:
  # The namespace sleeps only when `ebbtide sleep` asks it to.
  awake: [Daily 00:00-24:00]
