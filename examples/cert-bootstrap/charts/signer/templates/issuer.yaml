# Helm alone cannot install this together with its CRD.
apiVersion: signer.example.com/v1
kind: Issuer
metadata:
  name: self-signed
spec:
  selfSigned: true
