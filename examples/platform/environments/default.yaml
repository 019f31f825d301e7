domain: localhost
shops:
  - name: books
