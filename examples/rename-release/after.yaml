releases:
  # The old name stays for one run, so that its other objects are removed.
  - name: db
    namespace: orders
    chart: ./charts/database
    installed: false

  # The claim keeps its name, so it moves to this release with its data.
  - name: postgres
    namespace: orders
    chart: ./charts/database
    values:
      - claim: db-data
