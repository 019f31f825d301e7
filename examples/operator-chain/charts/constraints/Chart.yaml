apiVersion: v2
name: constraints
version: 0.1.0
