apiVersion: v2
name: signer
version: 0.1.0
