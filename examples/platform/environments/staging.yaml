domain: staging.example.com
monitoring:
  enabled: true
shops:
  - name: books
  - name: games
