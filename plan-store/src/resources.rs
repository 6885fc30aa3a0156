//! Amounts of named resources.

use std::fmt;
use std::sync::Arc;

use crate::invalid::{at_most, check_name, ensure};
use crate::{Inside, Invalid, Name, limits};

/// Memory, counted in MiB.
pub const MEMORY: &str = "memory";
/// Virtual processor cores.
pub const VCORES: &str = "vcores";

/// The size of a node or a container: positive amounts, sorted by name. Cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources(Arc<[(Name, i64)]>);

impl Resources {
    /// Collects amounts by name. An amount of zero is the same as none.
    pub fn new<N: Into<Name>>(
        amounts: impl IntoIterator<Item = (N, i64)>,
    ) -> Result<Self, Invalid> {
        let mut amounts: Vec<(Name, i64)> =
            amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect();
        at_most(amounts.len(), limits::RESOURCE_KINDS, "kinds of resource")?;
        amounts.sort();
        for (index, (name, amount)) in amounts.iter().enumerate() {
            check_name(name)?;
            ensure((0..=limits::AMOUNT).contains(amount), || {
                format!("{amount} is not between 0 and {}", limits::AMOUNT)
            })
            .inside(name.as_str())?;
            ensure(index == 0 || amounts[index - 1].0 != *name, || "is given twice".into())
                .inside(name.as_str())?;
        }
        amounts.retain(|(_, amount)| *amount > 0);
        Ok(Self(amounts.into()))
    }

    /// The amount of one resource; zero if there is none.
    pub fn get(&self, name: &str) -> i64 {
        self.iter().find(|(own, _)| *own == name).map_or(0, |(_, amount)| amount)
    }

    /// Each name with its amount.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, i64)> + Clone {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many containers of `size` a node of this size holds.
    pub fn holds(&self, size: &Self) -> i64 {
        size.iter().map(|(name, amount)| self.get(name) / amount).min().unwrap_or(0)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (resource, amount)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{} {resource}", Quantity { resource, amount })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

/// Displays an amount exactly, in its largest whole unit: `512GiB` of memory, `8` of anything else.
#[derive(Clone, Copy, Debug)]
pub struct Quantity<'a> {
    /// The resource's name.
    pub resource: &'a str,
    /// How much of it.
    pub amount: i64,
}

impl fmt::Display for Quantity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.amount {
            amount if self.resource != MEMORY || amount == 0 => write!(f, "{amount}"),
            amount if amount % (1 << 20) == 0 => write!(f, "{}TiB", amount >> 20),
            amount if amount % (1 << 10) == 0 => write!(f, "{}GiB", amount >> 10),
            amount => write!(f, "{amount}MiB"),
        }
    }
}
