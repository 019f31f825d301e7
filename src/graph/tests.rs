//! Properties of the scheduler, on random graphs with random failures.

use std::sync::{Arc, Mutex};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug)]
struct Case {
    is_work: Vec<bool>,
    fails: Vec<bool>,
    edges: Vec<(usize, usize)>,
    policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Start(usize),
    End(usize),
}

fn cases() -> impl Strategy<Value = Case> {
    let shape = |count: usize| {
        let order = Just(Vec::from_iter(0..count)).prop_shuffle();
        let flags = |chance| vec(proptest::bool::weighted(chance), count);
        (flags(0.8), flags(0.12), order, vec((0..count, 0..count), 0..2 * count))
    };
    ((1..25usize).prop_flat_map(shape), 1..7usize, any::<bool>(), any::<bool>()).prop_map(
        |((is_work, fails, order, pairs), limit, keep_going, backwards)| {
            // Edges follow one random order, so there is no cycle, and a node's number says nothing.
            let edges =
                pairs.iter().filter(|(a, b)| a != b).map(|(a, b)| (order[*a.min(b)], order[*a.max(b)]));
            Case { is_work, fails, edges: edges.collect(), policy: Policy { limit, keep_going, backwards } }
        },
    )
}

impl Case {
    fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        self.is_work
            .iter()
            .for_each(|is_work| _ = if *is_work { graph.add_work() } else { graph.add_join() });
        self.edges.iter().for_each(|(first, then)| graph.order(*first, *then));
        graph
    }

    fn work(&self) -> impl Iterator<Item = usize> {
        (0..self.is_work.len()).filter(|node| self.is_work[*node])
    }

    /// The work that comes before a node, directly or not, found without the code under test.
    fn needs(&self, node: usize) -> Vec<usize> {
        let mut found = vec![node];
        while let Some((first, _)) =
            self.edges.iter().find(|(first, then)| found.contains(then) && !found.contains(first))
        {
            found.push(*first);
        }
        self.work().filter(|other| *other != node && found.contains(other)).collect()
    }

    fn may_start(&self, node: usize, history: &[Step]) -> bool {
        let succeeded = |need: &usize| history.contains(&Step::End(*need)) && !self.fails[*need];
        !history.contains(&Step::Start(node)) && self.needs(node).iter().all(succeeded)
    }

    fn has_stopped(&self, history: &[Step]) -> bool {
        !self.policy.keep_going
            && history.iter().any(|step| matches!(step, Step::End(node) if self.fails[*node]))
    }

    fn check(&self, history: &[Step], endings: &[Ending]) {
        let mut running = 0;
        for (time, step) in history.iter().enumerate() {
            if let Step::Start(node) = *step {
                assert!(
                    self.is_work[node] && self.may_start(node, &history[..time]),
                    "{node} in {history:?}"
                );
                running += 1;
                assert!(running <= self.policy.limit, "over the limit in {history:?}");
            } else {
                running -= 1;
            }
        }
        assert_eq!(running, 0);
        let ran = |node| history.contains(&Step::End(node));
        for node in self.work() {
            let failed_needs =
                Vec::from_iter(self.needs(node).into_iter().filter(|need| ran(*need) && self.fails[*need]));
            let is_right = match endings[node] {
                Ending::Done => ran(node) && !self.fails[node],
                Ending::Failed => ran(node) && self.fails[node],
                Ending::Blocked(by) => !ran(node) && failed_needs.contains(&by),
                Ending::Cancelled => !ran(node) && failed_needs.is_empty() && self.has_stopped(history),
            };
            assert!(is_right, "{node} ends as {:?} after {history:?}", endings[node]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn work_starts_as_soon_as_it_may_and_never_sooner(case in cases(), choices in vec(any::<Index>(), 25)) {
        let graph = case.graph();
        let mut schedule = Schedule::new(&graph, case.policy);
        let (mut history, mut running) = (Vec::new(), Vec::new());
        for choice in choices {
            while let Some(node) = schedule.start_next() {
                prop_assert!(!case.has_stopped(&history), "{node} starts after a failure");
                history.push(Step::Start(node));
                running.push(node);
            }
            if running.len() < case.policy.limit && !case.has_stopped(&history) {
                prop_assert_eq!(case.work().find(|node| case.may_start(*node, &history)), None);
            }
            if running.is_empty() {
                break;
            }
            let node = running.swap_remove(choice.index(running.len()));
            history.push(Step::End(node));
            schedule.finish(node, !case.fails[node]);
        }
        case.check(&history, &schedule.into_endings());
    }

    #[test]
    fn real_threads_keep_the_same_rules_and_report_each_result_once(case in cases()) {
        let history = Arc::new(Mutex::new(Vec::new()));
        let (log, fails) = (history.clone(), case.fails.clone());
        let work = move |node| {
            log.lock().unwrap().push(Step::Start(node));
            std::thread::yield_now();
            log.lock().unwrap().push(Step::End(node));
            if fails[node] { Err(Diagnostic::new("fails")) } else { Ok(()) }
        };
        let mut reported = Vec::new();
        let endings = drive(&case.graph(), case.policy, [].into(), work, |node, result| reported.push((node, result.is_err())));
        let history = history.lock().unwrap();
        case.check(&history, &endings);
        reported.sort();
        let ran = case.work().filter(|node| history.contains(&Step::End(*node)));
        prop_assert_eq!(reported, Vec::from_iter(ran.map(|node| (node, case.fails[node]))));
    }

    #[test]
    fn a_cycle_is_reported_as_a_real_path(case in cases(), edge in any::<Index>()) {
        let mut graph = case.graph();
        prop_assert_eq!(graph.cycle(), None);
        prop_assume!(!case.edges.is_empty());
        let (first, then) = *edge.get(&case.edges);
        graph.order(then, first);
        let cycle = graph.cycle().unwrap();
        for (node, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            prop_assert!(graph.before(*node).any(|other| other == *next));
        }
    }
}
