# Wanted: a release may need one declared in a sibling file.
releases:
  - name: mailer
    namespace: $NS-apps
    chart: ../charts/note
    needs: [$NS-base/queue]
