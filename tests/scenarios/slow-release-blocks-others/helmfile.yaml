# Wanted: "follower" starts as soon as "quick" ends. "slow" lasts until it has.
releases:
  - name: slow
    namespace: $NS
    chart: ./charts/note
    hooks:
      - events: [presync]
        command: sh
        args: [-c, "until test -e follower-is-done; do sleep 0.1; done"]
  - name: quick
    namespace: $NS
    chart: ./charts/note
  - name: follower
    namespace: $NS
    chart: ./charts/note
    needs: [quick]
    hooks:
      - events: [postsync]
        command: touch
        args: [follower-is-done]
