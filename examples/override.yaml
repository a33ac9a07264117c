# This keeps the namespace of shop.yaml awake for one evening, whatever its schedule says.
apiVersion: ebbtide.io/v1alpha1
kind: SleepOverride
metadata: {name: release-night, namespace: shop}
spec:
  state: Up                       # or Down
  from: "2027-01-14T18:00:00Z"    # Without this, it begins at once.
  until: "2027-01-14T23:00:00Z"
  reason: Release rehearsal
