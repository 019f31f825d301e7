apiVersion: signer.example.com/v1
kind: Certificate
metadata:
  name: root
spec:
  issuer: self-signed
  secret: root-ca
---
apiVersion: signer.example.com/v1
kind: Issuer
metadata:
  name: internal
spec:
  caSecret: root-ca
