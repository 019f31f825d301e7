apiVersion: v2
name: store
version: 1.2.3
dependencies:
  - {name: disk, version: 1.2.3, alias: volume, condition: volume.enabled, import-values: [{child: sizes, parent: sizes}]}
