# Run with: -l name=portal. The chain is portal -> api -> db.
releases:
  - name: db
    namespace: $NS
    chart: ./charts/note
  - name: api
    namespace: $NS
    chart: ./charts/note
    needs: [db]
  - name: portal
    namespace: $NS
    chart: ./charts/note
    needs: [api]
  - name: bystander
    namespace: $NS
    chart: ./charts/note
