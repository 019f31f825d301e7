apiVersion: v2
name: metrics
description: Collects metrics on every node
version: 0.9.2
