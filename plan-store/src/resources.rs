//! Amounts of named resources.

use std::fmt;
use std::sync::Arc;

use crate::invalid::{at_most, check_name, ensure};
use crate::{Inside, Invalid, Name, limits};

/// Memory, counted in MiB.
pub const MEMORY: &str = "memory";
/// Virtual processor cores.
pub const VCORES: &str = "vcores";

static BUILT_IN: [Name; 2] = [Name::new_static(MEMORY), Name::new_static(VCORES)];

/// The size of a node or a container: positive amounts, by name. Cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// Memory and vcores, which are the first columns of every cluster and so need no name.
    pub(crate) built_in: [i64; 2],
    /// Sorted by name, and not empty. A thin pointer, since every stage has one.
    custom: Option<Arc<Vec<(Name, i64)>>>,
}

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
        let built_in = BUILT_IN.each_ref().map(|name| amount_of(name, &amounts));
        amounts.retain(|(name, amount)| *amount > 0 && !BUILT_IN.contains(name));
        Ok(Self { built_in, custom: (!amounts.is_empty()).then(|| amounts.into()) })
    }

    /// The amount of one resource; zero if there is none.
    #[inline]
    pub fn get(&self, name: &str) -> i64 {
        match name {
            MEMORY => self.built_in[0],
            VCORES => self.built_in[1],
            _ => amount_of(name, self.custom()),
        }
    }

    /// Each name with its amount, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, i64)> + Clone {
        let built_in = BUILT_IN.iter().zip(self.built_in).filter(|(_, amount)| *amount > 0);
        let custom = self.custom().iter().map(|(name, amount)| (name, *amount));
        let (mut built_in, mut custom) = (built_in.peekable(), custom.peekable());
        std::iter::from_fn(move || {
            let next = built_in.peek();
            custom.next_if(|own| next.is_none_or(|next| own < next)).or_else(|| built_in.next())
        })
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// How many containers of `size` a node of this size holds.
    pub fn holds(&self, size: &Self) -> i64 {
        self.beside(size).map(|(own, amount)| own / amount).min().unwrap_or(0)
    }

    /// For each resource of `size`: how much this has, and how much that takes.
    #[inline]
    pub(crate) fn beside(&self, size: &Self) -> impl Iterator<Item = (i64, i64)> {
        let built_in = self.built_in.into_iter().zip(size.built_in);
        let custom =
            size.custom().iter().map(|(name, amount)| (amount_of(name, self.custom()), *amount));
        built_in.filter(|(_, amount)| *amount > 0).chain(custom)
    }

    /// The resources other than memory and vcores.
    #[inline]
    pub(crate) fn custom(&self) -> &[(Name, i64)] {
        self.custom.as_deref().map_or(&[], Vec::as_slice)
    }
}

fn amount_of(name: &str, amounts: &[(Name, i64)]) -> i64 {
    amounts.iter().find(|(own, _)| own == name).map_or(0, |(_, amount)| *amount)
}

impl Ord for Resources {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.iter().cmp(other.iter())
    }
}

impl PartialOrd for Resources {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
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
