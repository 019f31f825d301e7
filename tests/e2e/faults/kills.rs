//! Seeded trials: a run is killed, the run that recovers is killed too, and the third must leave nothing amiss.

use std::collections::BTreeSet;

use super::{leases, statuses};
use crate::harness::stack::{claim, declare, map, project, release, uid};
use crate::harness::{Helm, Project};

/// The ConfigMaps of each state that a run may ask for.
const STATES: [[&str; 3]; 3] =
    [["keep", "old1", "old2"], ["keep", "new1", "new2"], ["keep", "old1", "third"]];
const HOOK: &str = "{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-upgrade,post-upgrade'}}}";

/// Starts rrun, and kills it at the given number of writes to the namespace, unless it ends first.
const KILL_AFTER: &str = r#"#!/bin/sh
mkfifo writes
for kind in secrets configmaps; do
    version=$(kubectl get --raw /api/v1/namespaces/$NS/$kind | sed 's/"resourceVersion":"\([0-9]*\).*/\n\1/' | tail -n 1)
    kubectl get --raw "/api/v1/namespaces/$NS/$kind?watch=1&resourceVersion=$version" > writes &
    watchers="$watchers $!"
done
"$1" apply --suppress-diff &
run=$!
(head -n "$2" writes > /dev/null; [ -e writes ] && kill -9 $run) &
wait $run
code=$?
rm writes
kill $watchers
exit $code
"#;

fn ask_for(project: &Project, state: usize) {
    let [a, b, c] = STATES[state].map(map);
    declare(project, &[release("app", "", &[&a, &b, &c, &claim("data"), HOOK])]);
}

/// Says whether the run was still alive for the kill.
fn kill_after(project: &Project, writes: u8) -> bool {
    let run = project.tool("./kill-after", &format!("{} {writes}", crate::harness::RRUN));
    if run.code == Some(0) {
        return false;
    }
    run.exits(137);
    super::expire_leases(project);
    true
}

#[test]
fn a_run_mends_what_two_killed_runs_have_left() {
    for (seed, helm) in (0..4).zip([Helm::V3, Helm::V4].into_iter().cycle()) {
        let (mut random, project) =
            (fastrand::Rng::with_seed(seed), project(helm).executable("kill-after", KILL_AFTER));
        ask_for(&project, 0);
        project.rrun("apply").succeeds();
        let data = uid(&project, "pvc/data");
        ask_for(&project, 1);
        assert!(kill_after(&project, random.u8(1..5)), "seed {seed}: the run ended before its kill");
        ask_for(&project, random.usize(..3));
        kill_after(&project, random.u8(1..9));
        let last = random.usize(..3);
        ask_for(&project, last);
        project.rrun("apply").succeeds();

        let found = project.kubectl("get configmaps -n $NS -l app.kubernetes.io/managed-by=Helm -o jsonpath={.items[*].metadata.name}");
        let found: BTreeSet<_> = found.succeeds().stdout.split_whitespace().collect();
        assert_eq!((found, uid(&project, "pvc/data")), (STATES[last].into(), data), "seed {seed}");
        assert_eq!(statuses(&project, "app").last().unwrap(), "deployed", "seed {seed}");
        assert_eq!(leases(&project).len(), 0, "seed {seed}");
    }
}
