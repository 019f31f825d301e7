apiVersion: v2
name: shop
version: 1.2.3
appVersion: 1.10
description: "two\tlines\nof text"
keywords: [books, 7]
kubeVersion: ">=1.20.0-0"
annotations: {level: 3, open: yes}
maintainers:
  - name: The shop team
dependencies:
  - {name: helpers, version: 1.x}
  - {name: store, version: ^1, alias: books, condition: "missing.enabled,books.enabled", import-values: [ports]}
  - name: store
    version: ^1
    alias: games
    tags: [fun, extra]
    import-values: [{child: limits, parent: imported.limits}, {child: nowhere, parent: lost}]
  - {name: cache, version: "*", condition: cache.enabled}
