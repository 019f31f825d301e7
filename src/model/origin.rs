//! Where values came from. Nothing here is filled in unless the loading is traced.

use super::Environment;
use crate::diagnostic::Span;
use crate::yaml::Node;

/// One layer of values, in which every part knows where it was written.
#[derive(Clone)]
pub struct Origin {
    pub values: Node,
    /// The item of a list, or the flag, that brought the layer in.
    pub entry: Span,
    pub is_secret: bool,
}

impl Origin {
    pub fn new(values: Node, entry: &Span) -> Self {
        Self { values, entry: entry.clone(), is_secret: false }
    }

    /// A layer that no entry elsewhere brought in.
    pub fn inline(values: Node) -> Self {
        Self { entry: values.span.clone(), values, is_secret: false }
    }

    /// Whether both are readings of the same file or map, by way of the same entry.
    fn repeats(&self, other: &Self) -> bool {
        let same = |a: &Span, b: &Span| a.range() == b.range() && a.source.path == b.source.path;
        same(&self.entry, &other.entry)
            && same(&self.values.span, &other.values.span)
            && self.values.to_value() == other.values.to_value()
    }
}

/// What made the layers of an [`Environment`] that have the same names, lowest first.
#[derive(Clone, Default)]
pub struct Origins {
    pub defaults: Vec<Origin>,
    pub values: Vec<Origin>,
}

impl Origins {
    pub fn under(&self, top: &Self) -> Self {
        // What is laid on again, as the command line's files are before each part, counts where it came last.
        let join = |below: &[Origin], top: &[Origin]| {
            let kept = below.iter().filter(|old| !top.iter().any(|new| new.repeats(old)));
            kept.chain(top).cloned().collect()
        };
        Self { defaults: join(&self.defaults, &top.defaults), values: join(&self.values, &top.values) }
    }

    /// For an environment whose `values` are all the layers of `other`, merged.
    pub fn merged_from(other: &Environment) -> Self {
        let Self { defaults, values } = &other.origins;
        Self { defaults: Vec::new(), values: [&defaults[..], values].concat() }
    }
}

/// A transform that a release has been through.
#[derive(Clone)]
pub struct Transformed {
    pub by: Span,
    /// The release's spec as the transform found it.
    pub before: Node,
}
