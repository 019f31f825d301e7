apiVersion: $NS.example.com/v1
kind: Seal
metadata:
  name: root
spec:
  holder: platform
