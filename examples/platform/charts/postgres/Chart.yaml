apiVersion: v2
name: postgres
description: The shops' database
version: 2.1.0
