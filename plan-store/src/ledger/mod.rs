//! What is free: in each pool, and under each limit of the sharing policy.

mod draft;
mod pool;

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;
use rustc_hash::FxBuildHasher;

pub use draft::{Draft, View};
pub(crate) use pool::PoolBook;

use crate::series::{Reader, Series, Weight};
use crate::{Block, Duration, Interval, Layout, Limit, Name, Pool, PoolId, Request, Time};

type FxMap<K, V> = imbl::GenericHashMap<K, V, FxBuildHasher, DefaultSharedPtr>;

/// Something that blocks are charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Account {
    /// The nodes themselves.
    Pool(PoolId),
    /// Of those, the ones that stay up from just before some others return from an outage, for the
    /// blocks that run through that time. The number counts such returns.
    Steady(PoolId, usize),
    /// A limit, as it stands for the queue or user that is asking.
    Limit(Limit),
}

impl Account {
    /// The window that it averages over, if it is an average.
    pub(crate) fn window(self, layout: &Layout) -> Option<Duration> {
        match self {
            Self::Pool(_) | Self::Steady(..) => None,
            Self::Limit(limit) => layout.window_of(limit),
        }
    }

    /// Whether the scheduler cannot give out more than it has. Under percentages that holds of a
    /// queue's share too, which shrinks with its partition whatever was booked.
    pub(crate) fn is_hard(self, layout: &Layout) -> bool {
        match self {
            Self::Pool(_) | Self::Steady(..) => true,
            Self::Limit(limit) => matches!(limit, Limit::Share(..)) && layout.counts_percentages(),
        }
    }

    /// Whether its nodes have left by `now`. Containers that were on them have had to start again
    /// on others, so it binds no more.
    pub(crate) fn is_past(self, layout: &Layout, now: Time) -> bool {
        let Self::Steady(pool, handover) = self else { return false };
        layout.pools()[pool.index()].absences.handovers()[handover].next_departure <= now
    }

    /// Whether `block` of `request` is charged to it, as it stands for `user`.
    pub fn charges(self, user: &str, request: &Request, block: &Block, layout: &Layout) -> bool {
        let Some(pool) = layout.pools().get(block.pool.index()) else { return false };
        match self {
            Self::Pool(id) => id == pool.id,
            Self::Steady(id, handover) => {
                id == pool.id
                    && pool.absences.crossed_by(block.span).any(|(own, _)| own == handover)
            }
            Self::Limit(limit) => {
                let partition = &layout.partitions()[pool.partition.index()];
                limit.holder(user) == limit.holder(&request.user)
                    && partition.limits(request.queue_id()).contains(&limit)
            }
        }
    }

    /// Whose series of this account a booking of `user` goes on.
    pub fn holder(self, user: &str) -> &str {
        match self {
            Self::Pool(_) | Self::Steady(..) => "",
            Self::Limit(limit) => limit.holder(user),
        }
    }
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
            Account::Steady(pool, handover) => {
                self.pools.get(pool.index())?.steady_capacity(handover)
            }
            Account::Limit(limit) => Some(&self.limits.get(&limit)?.allowance),
        }
    }

    #[inline]
    pub fn free(&self, account: Account, user: &str) -> Option<&Series> {
        match account {
            Account::Pool(pool) => Some(&self.pools.get(pool.index())?.free),
            Account::Steady(pool, handover) => self.pools.get(pool.index())?.steady_free(handover),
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
            Account::Steady(pool, handover) => {
                Arc::make_mut(&mut self.pools).get_mut(pool.index())?.steady_free_mut(handover)
            }
            Account::Limit(limit) => {
                let LimitBook { allowance, free } = self.limits.get_mut(&limit)?;
                Some(free.entry(limit.holder(user).into()).or_insert_with(|| allowance.clone()))
            }
        }
    }

    /// Gives `pool` its new capacity, of the same width, and keeps what is booked, apart from the
    /// charges to [`Account::Steady`]. Pools are first set in the order of their ids.
    pub fn refresh_capacity(&mut self, pool: &Pool, layout: &Layout) {
        let (pools, mut new) = (Arc::make_mut(&mut self.pools), PoolBook::new(pool, layout));
        let Some(old) = pools.get_mut(pool.id.index()) else { return pools.push(new) };
        rebase(&mut old.capacity, new.capacity.clone(), [&mut old.free]);
        std::mem::swap(&mut new.free, &mut old.free);
        *old = new;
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

/// Calls `charge` for each account that each of `blocks` weighs on, with the part of the block that
/// does and one container's weights.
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
            for (index, handover) in pool.absences.crossed_by(block.span) {
                let span = Interval::new(handover.next_departure, block.span.end);
                charge(&Block { span, ..*block }, Account::Steady(pool.id, index), &weights);
            }
            weights.truncate(resources);
            for &limit in layout.partitions()[pool.partition.index()].limits(request.queue_id()) {
                charge(block, Account::Limit(limit), &layout.weights_on(limit, &weights));
            }
        }
    }
}

/// A time at which `free` is negative and `gain` is too; with a `window`, the same for
/// their sums over a window that starts then.
pub(crate) fn worsened_at(free: Reader, gain: &Series, window: Option<Duration>) -> Option<Time> {
    let (width, gain) = (gain.width(), gain.read());
    let mut worsened = (0..width).filter_map(|column| {
        let losses = gain.runs(Interval::ALWAYS).filter(|(_, row)| row[column] < 0);
        let reach = window.unwrap_or_default();
        let starts = losses.map(|(span, _)| Interval::new(span.start - reach, span.end));
        Interval::union(starts).into_iter().find_map(|starts| match window {
            None => free.runs(starts).find(|(_, row)| row[column] < 0).map(|(span, _)| span),
            Some(window) => free
                .overdrawn_windows(column, starts, window)
                .find_map(|starts| gain.overdrawn_windows(column, starts, window).next()),
        })
    });
    worsened.next().map(|span| span.start)
}
