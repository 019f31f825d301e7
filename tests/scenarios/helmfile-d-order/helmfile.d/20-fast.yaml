releases:
  - name: second
    namespace: $NS
    chart: ../charts/note
    hooks:
      - events: [postsync]
        command: touch
        args: [second-is-done]
