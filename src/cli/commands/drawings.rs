//! The graph as Mermaid and as DOT. An arrow leads from what comes first; a dotted one is the order of files.

use std::collections::BTreeSet;

use crate::plan::{Item, Plan};

/// Each pair of selected items of which one directly precedes the other, and whether `needs` says so.
fn arrows(plan: &Plan) -> Vec<(usize, usize, bool)> {
    let mut arrows = Vec::new();
    for first in plan.selected() {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(plan.graph.after(first)));
        let is_last_of_file =
            !pending.iter().any(|next| plan.graph.is_work(*next) && is_same_file(plan, first, *next));
        while let Some(next) = pending.pop() {
            if seen.insert(next) && !plan.graph.is_work(next) {
                pending.extend(plan.graph.after(next));
            }
        }
        for then in seen.into_iter().filter(|node| plan.graph.is_work(*node)) {
            let is_need = plan.needs_of(then).contains(&first);
            let is_first_of_file = !plan.needs_of(then).iter().any(|other| is_same_file(plan, then, *other));
            arrows
                .extend((is_need || (is_last_of_file && is_first_of_file)).then_some((first, then, is_need)));
        }
    }
    arrows
}

fn is_same_file(plan: &Plan, a: usize, b: usize) -> bool {
    std::sync::Arc::ptr_eq(plan.items[a].file(), plan.items[b].file())
}

pub fn mermaid(plan: &Plan) -> String {
    let node = |index: usize| {
        let (item, label) = (&plan.items[index], plan.items[index].id().replace('"', "#quot;"));
        match item {
            Item::Release(_) => format!("  n{index}[\"{label}\"]\n"),
            Item::External(_) => format!("  n{index}[[\"{label} (external)\"]]\n"),
            Item::Task(_) => format!("  n{index}([\"{label}\"])\n"),
        }
    };
    let arrow =
        |(first, then, is_need)| format!("  n{first} {} n{then}\n", if is_need { "-->" } else { "-.->" });
    let lines = plan.selected().into_iter().map(node).chain(arrows(plan).into_iter().map(arrow));
    format!("flowchart LR\n{}", lines.collect::<String>())
}

pub fn dot(plan: &Plan) -> String {
    let name =
        |index: usize| format!("\"{}\"", plan.items[index].id().replace('\\', r"\\").replace('"', "\\\""));
    let node = |index: usize| {
        let style = match plan.items[index] {
            Item::Release(_) => "",
            Item::External(_) => " [style=dashed, xlabel=external]",
            Item::Task(_) => " [shape=ellipse]",
        };
        format!("  {}{style};\n", name(index))
    };
    let arrow = |(first, then, is_need)| {
        format!("  {} -> {}{};\n", name(first), name(then), if is_need { "" } else { " [style=dotted]" })
    };
    let lines = plan.selected().into_iter().map(node).chain(arrows(plan).into_iter().map(arrow));
    format!("digraph releases {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n", lines.collect::<String>())
}
