environments:
  default:
    values: [environments/default.yaml]
  production:
    # kubeContext: production
    values: [environments/production.yaml]
---
helmDefaults:
  wait: true

releases:
  - name: hello
    namespace: hello
    chart: ./charts/hello
    values: [values/hello.yaml.gotmpl]
