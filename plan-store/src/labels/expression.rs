//! Boolean expressions over labels.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use super::{LabelSet, parser};
use crate::{Invalid, Name};

/// A choice of partitions, such as `gpu && !a100`, `ALL` or `NO_LABEL`. Cheap to clone.
///
/// Two expressions are equal when their text is.
///
/// ```
/// use resplan_store::{LabelExpression, LabelSet};
///
/// let wanted: LabelExpression = "gpu && (a100 || h100)".parse()?;
/// assert!(wanted.matches(&LabelSet::new(["gpu", "h100"])?));
/// assert!(!wanted.matches(&LabelSet::new(["gpu", "t4"])?));
/// # Ok::<(), resplan_store::Invalid>(())
/// ```
#[derive(Clone)]
pub struct LabelExpression(Arc<(Name, Term)>);

#[derive(Debug, PartialEq)]
pub(super) enum Term {
    All,
    NoLabel,
    Label(Name),
    Not(Box<Term>),
    And(Vec<Term>),
    Or(Vec<Term>),
}

impl Term {
    fn matches(&self, labels: &LabelSet) -> bool {
        match self {
            Self::All => true,
            Self::NoLabel => labels.is_empty(),
            Self::Label(label) => labels.contains(label),
            Self::Not(term) => !term.matches(labels),
            Self::And(terms) => terms.iter().all(|term| term.matches(labels)),
            Self::Or(terms) => terms.iter().any(|term| term.matches(labels)),
        }
    }

    fn find_label(&self, wanted: &mut impl FnMut(&Name) -> bool) -> Option<&Name> {
        match self {
            Self::All | Self::NoLabel => None,
            Self::Label(label) => wanted(label).then_some(label),
            Self::Not(term) => term.find_label(wanted),
            Self::And(terms) | Self::Or(terms) => {
                terms.iter().find_map(|term| term.find_label(wanted))
            }
        }
    }
}

impl LabelExpression {
    /// Every partition.
    pub fn all() -> Self {
        static ALL: LazyLock<LabelExpression> =
            LazyLock::new(|| LabelExpression(Arc::new((parser::ALL.into(), Term::All))));
        ALL.clone()
    }

    /// The nodes that carry no label.
    pub fn no_label() -> Self {
        Self(Arc::new((parser::NO_LABEL.into(), Term::NoLabel)))
    }

    /// Whether a node with `labels` satisfies it.
    pub fn matches(&self, labels: &LabelSet) -> bool {
        self.0.1.matches(labels)
    }

    /// Whether it is the bare word `ALL`.
    pub fn is_all(&self) -> bool {
        self.0.1 == Term::All
    }

    /// The first label that it names and that is `wanted`.
    pub fn find_label(&self, mut wanted: impl FnMut(&Name) -> bool) -> Option<&Name> {
        self.0.1.find_label(&mut wanted)
    }

    /// Its text, which parses back to an equal expression.
    pub fn as_str(&self) -> &str {
        &self.0.0
    }
}

impl FromStr for LabelExpression {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Ok(match parser::parse(text)? {
            Term::All => Self::all(),
            Term::NoLabel => Self::no_label(),
            term => {
                let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
                Self(Arc::new((text.into(), term)))
            }
        })
    }
}

impl PartialEq for LabelExpression {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for LabelExpression {}

impl Hash for LabelExpression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for LabelExpression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for LabelExpression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}
