apiVersion: v2
name: helpers
version: 1.2.3
type: library
