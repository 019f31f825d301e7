apiVersion: v2
name: shop
description: One tenant's web shop
version: 3.0.1
