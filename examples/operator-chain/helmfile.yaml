# An operator in the style of Gatekeeper makes a CRD of each Template, some time after it is installed.
# rrun waits for that kind before it syncs `constraints`: no hook, no `disableValidation`, no second run.
releases:
  - name: gate
    namespace: gate
    chart: ./charts/gate
  - name: templates
    namespace: gate
    chart: ./charts/templates
    needs: [gate]
  - name: constraints
    namespace: gate
    chart: ./charts/constraints
    needs: [templates]
    timeout: 120
