apiVersion: $NS.example.com/v1
kind: Atlas
metadata:
  name: world
f0: north
