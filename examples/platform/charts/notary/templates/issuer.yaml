apiVersion: notary.example.com/v1
kind: Issuer
metadata:
  name: platform
spec:
  selfSigned: true
