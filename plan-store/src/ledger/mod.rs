//! What is free: in each pool, and under each limit of the sharing policy.

mod draft;

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;
use rustc_hash::FxBuildHasher;

pub use draft::{Draft, View};

use crate::series::{Series, Weight};
use crate::{Block, Duration, Layout, Limit, Name, PoolId, Request};

type FxMap<K, V> = imbl::GenericHashMap<K, V, FxBuildHasher, DefaultSharedPtr>;

/// Something that blocks are charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Account {
    /// The nodes themselves.
    Pool(PoolId),
    /// A limit, as it stands for the queue or user that is asking.
    Limit(Limit),
}

impl Account {
    /// The window that it averages over, if it is an average.
    pub(crate) fn window(self, layout: &Layout) -> Option<Duration> {
        match self {
            Self::Pool(_) => None,
            Self::Limit(limit) => layout.window_of(limit),
        }
    }

    /// Whether the scheduler cannot give out more than it has. Under percentages that holds of a
    /// queue's share too, which shrinks with its partition whatever was booked.
    pub(crate) fn is_hard(self, layout: &Layout) -> bool {
        match self {
            Self::Pool(_) => true,
            Self::Limit(limit) => matches!(limit, Limit::Share(..)) && layout.counts_percentages(),
        }
    }

    /// Whose series of this account a booking of `user` goes on.
    pub fn holder(self, user: &str) -> &str {
        match self {
            Self::Pool(_) => "",
            Self::Limit(limit) => limit.holder(user),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PoolBook {
    pub capacity: Series,
    /// Capacity less bookings: negative where lost capacity has left the pool overbooked.
    pub free: Series,
}

#[derive(Clone, Debug)]
struct LimitBook {
    allowance: Series,
    /// By holder. One who is not listed has the whole allowance.
    free: imbl::HashMap<Name, Series>,
}

/// One ledger for the whole cluster, so that node fit and repair see every queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pub pools: Arc<Vec<PoolBook>>,
    limits: FxMap<Limit, LimitBook>,
}

impl Ledger {
    /// What `account` would have free with nothing booked.
    #[inline]
    pub fn allowance(&self, account: Account) -> Option<&Series> {
        match account {
            Account::Pool(pool) => Some(&self.pools.get(pool.index())?.capacity),
            Account::Limit(limit) => Some(&self.limits.get(&limit)?.allowance),
        }
    }

    #[inline]
    pub fn free(&self, account: Account, user: &str) -> Option<&Series> {
        match account {
            Account::Pool(pool) => Some(&self.pools.get(pool.index())?.free),
            Account::Limit(limit) => {
                let book = self.limits.get(&limit)?;
                Some(book.free.get(limit.holder(user)).unwrap_or(&book.allowance))
            }
        }
    }

    pub fn free_mut(&mut self, account: Account, user: &str) -> Option<&mut Series> {
        match account {
            Account::Pool(pool) => {
                Some(&mut Arc::make_mut(&mut self.pools).get_mut(pool.index())?.free)
            }
            Account::Limit(limit) => {
                let LimitBook { allowance, free } = self.limits.get_mut(&limit)?;
                Some(free.entry(limit.holder(user).into()).or_insert_with(|| allowance.clone()))
            }
        }
    }

    /// Gives `pool` a new capacity, of the same width, and keeps what is booked. Pools are first
    /// set in the order of their ids.
    pub fn set_capacity(&mut self, pool: PoolId, capacity: Series) {
        let pools = Arc::make_mut(&mut self.pools);
        match pools.get_mut(pool.index()) {
            Some(book) => rebase(&mut book.capacity, capacity, [&mut book.free]),
            None => pools.push(PoolBook { free: capacity.clone(), capacity }),
        }
    }

    /// Works out what `limit` allows from the capacities, and keeps what is booked.
    pub fn refresh_allowance(&mut self, limit: Limit, layout: &Layout) {
        let allowance = layout.allowance(limit, |pool| &self.pools[pool].capacity);
        match self.limits.get_mut(&limit) {
            Some(book) => {
                rebase(&mut book.allowance, allowance, book.free.iter_mut().map(|(_, free)| free))
            }
            None => {
                drop(self.limits.insert(limit, LimitBook { allowance, free: imbl::HashMap::new() }))
            }
        }
    }

    /// Forgets the holders who hold nothing.
    pub fn sweep(&mut self) {
        for (_, LimitBook { allowance, free }) in self.limits.iter_mut() {
            free.retain(|_, free| free != allowance);
        }
    }
}

fn rebase<'a>(
    base: &mut Series,
    new_base: Series,
    derived: impl IntoIterator<Item = &'a mut Series>,
) {
    let mut gained = new_base.clone();
    gained.add_series(base, -1);
    derived.into_iter().for_each(|series| series.add_series(&gained, 1));
    *base = new_base;
}

/// Calls `charge` for each account that each of `blocks` weighs on, with one container's weights.
/// Blocks of stages or pools that do not exist weigh on nothing.
#[inline]
pub(crate) fn each_charge(
    layout: &Layout,
    request: &Request,
    blocks: &[Block],
    mut charge: impl FnMut(&Block, Account, &[Weight]),
) {
    for alike in blocks.chunk_by(|a, b| a.stage == b.stage) {
        let Some(stage) = request.stages.get(alike[0].stage) else { continue };
        let mut weights = layout.weights(&stage.resources);
        let resources = weights.len();
        for block in alike {
            let Some(pool) = layout.pools().get(block.pool.index()) else { continue };
            layout.extend_to(pool, &mut weights);
            charge(block, Account::Pool(pool.id), &weights);
            weights.truncate(resources);
            for &limit in layout.partitions()[pool.partition.index()].limits(request.queue_id()) {
                charge(block, Account::Limit(limit), &layout.weights_on(limit, &weights));
            }
        }
    }
}
