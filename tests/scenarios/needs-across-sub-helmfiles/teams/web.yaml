releases:
  - name: storefront
    namespace: $NS-web
    chart: ../charts/note
    needs: [$NS-data/catalog]
