domain: example.com
monitoring:
  enabled: true
shops:
  - {name: books, replicas: 4}
  - {name: games, replicas: 2}
  - {name: music, replicas: 2}
