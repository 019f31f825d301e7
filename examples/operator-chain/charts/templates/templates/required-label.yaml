apiVersion: gate.example.com/v1
kind: Template
metadata:
  name: required-label
spec:
  kind: RequiredLabel
