apiVersion: v2
name: notary
description: A certificate operator
version: 1.4.0
