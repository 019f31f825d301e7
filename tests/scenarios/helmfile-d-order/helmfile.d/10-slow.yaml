# "first" waits for a file that "second" makes, so a first run ends only if the files run at once.
releases:
  - name: first
    namespace: $NS
    chart: ../charts/note
    hooks:
      - events: [presync]
        command: sh
        args: [-c, "until test -e second-is-done; do sleep 0.1; done"]
