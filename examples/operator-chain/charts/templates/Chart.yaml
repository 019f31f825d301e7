apiVersion: v2
name: templates
version: 0.1.0
