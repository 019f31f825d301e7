apiVersion: constraints.gate.example.com/v1
kind: RequiredLabel
metadata:
  name: owner
spec:
  label: owner
