apiVersion: rules.$NS.example.com/v1
kind: OwnerRule
metadata:
  name: every-team
spec:
  label: owner
