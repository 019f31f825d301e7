apiVersion: v2
name: disk
version: 1.2.3
