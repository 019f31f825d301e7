environments:
  staging:
    values: [{domain: staging.example.com, routes: {cart: cart-ui, search: search-en}}]
  production:
    values: [{domain: example.com, routes: {cart: cart-ui, search: search-en}}]
---
helmfiles:
  - teams/cart/deploy.rhai
  - teams/search/deploy.rhai

releases:
  - name: gateway
    namespace: gateway
    chart: ./charts/gateway
    values: [gateway.rhai]
