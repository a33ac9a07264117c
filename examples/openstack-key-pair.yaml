# Put in the line of your own ~/.ssh/id_ed25519.pub. An instance then gets it with `keyPairRef: deploy`.
apiVersion: openstack.ebbtide.io/v1alpha1
kind: KeyPair
metadata:
  name: deploy
spec:
  publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINPrzyEdcWq98FloE8HUdboPXQqs5eDS7SifLlOSqoVT example
