releases:
  - name: db
    namespace: orders
    chart: ./charts/database
