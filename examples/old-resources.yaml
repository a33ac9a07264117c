# This puts what old_resources.py has made in the sandbox to sleep, with the namespace default.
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
