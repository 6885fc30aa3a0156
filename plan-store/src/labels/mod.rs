//! The labels that nodes carry, and expressions over them.

mod expression;
mod parser;

use std::fmt;
use std::sync::Arc;

pub use expression::LabelExpression;

use crate::invalid::{at_most, check_name, ensure};
use crate::{Invalid, Name, limits};

/// The labels of a node, sorted and distinct. Nodes with equal sets form a partition.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelSet(Arc<[Name]>);

impl LabelSet {
    /// Collects labels, checking each with [`check_label`].
    pub fn new<N: Into<Name>>(labels: impl IntoIterator<Item = N>) -> Result<Self, Invalid> {
        let mut labels: Vec<Name> = labels.into_iter().map(Into::into).collect();
        at_most(labels.len(), limits::LABELS_PER_NODE, "labels")?;
        labels.iter().try_for_each(|label| check_label(label))?;
        labels.sort();
        labels.dedup();
        Ok(Self(labels.into()))
    }

    /// Whether `label` is among them.
    pub fn contains(&self, label: &Name) -> bool {
        self.0.contains(label)
    }

    /// The labels in order.
    pub fn as_slice(&self) -> &[Name] {
        &self.0
    }

    /// Whether there are none, which `NO_LABEL` matches.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Displays as `a100+gpu`, or `NO_LABEL`.
impl fmt::Display for LabelSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { f.pad(parser::NO_LABEL) } else { f.pad(&self.0.join("+")) }
    }
}

impl fmt::Debug for LabelSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Checks that an expression could name `label`.
pub fn check_label(label: &str) -> Result<(), Invalid> {
    check_name(label)?;
    ensure(label.chars().all(parser::is_label_character), || {
        format!("`{label}` is no label: use letters, digits and `_-./:=`")
    })?;
    ensure(label != parser::ALL && label != parser::NO_LABEL, || {
        format!("`{label}` has a meaning of its own in expressions, and cannot be a label")
    })
}
