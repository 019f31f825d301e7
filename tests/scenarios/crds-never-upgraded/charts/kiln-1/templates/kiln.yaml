apiVersion: $NS.example.com/v1
kind: Kiln
metadata:
  name: main
spec:
  heat: high
