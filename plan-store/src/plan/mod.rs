//! The plan: a cluster, and everything that is booked on it.

mod commit;
mod index;
mod inventory;
mod query;
mod shape;

use std::sync::Arc;

use imbl::OrdMap;
use imbl::shared_ptr::DefaultSharedPtr;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use commit::{Change, Edit, Violation};
use index::{Stay, StayIndex};
pub use inventory::{InventoryEdit, OutageId};
pub use query::Timeline;

use crate::ledger::{Account, Ledger, PoolBook, each_charge};
use crate::series::{SeriesSum, Weight};
use crate::{
    Block, Booking, BookingId, Definition, Interval, Invalid, Layout, PoolId, Recurring, Request,
    ReservationId, Resources,
};

/// Every booking of a cluster, with the room that is left in each pool and under each limit.
///
/// A clone is a snapshot: it costs a few pointers, and later changes to either side copy only
/// what they touch.
#[derive(Clone, Debug)]
pub struct InMemoryPlan {
    layout: Arc<Layout>,
    inventory: inventory::Inventory,
    ledger: Ledger,
    /// The container sizes that every pool has the derived dimensions for.
    sizes: imbl::GenericHashSet<Resources, FxBuildHasher, DefaultSharedPtr>,
    bookings: OrdMap<BookingId, Arc<Booking>>,
    /// The bookings that are evicted or missed. Most have no blocks, and so are in no index.
    lost: imbl::OrdSet<BookingId>,
    series: OrdMap<ReservationId, Arc<Recurring>>,
    /// By pool.
    indexes: Arc<Vec<StayIndex>>,
}

impl InMemoryPlan {
    /// The cluster's pools, partitions and queues.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Checks `definition` against the cluster, and readies the ledger for its container sizes.
    /// It books nothing.
    pub fn prepare(&mut self, definition: Definition) -> Result<Arc<Request>, Invalid> {
        let request = Request::new(definition, &self.layout)?;
        self.learn_sizes(&request);
        Ok(Arc::new(request))
    }

    /// Readies the ledger for the container sizes of `request`, so that agents see every limit
    /// of node fit that [`commit`](Self::commit) will hold them to.
    pub fn learn_sizes(&mut self, request: &Request) {
        for stage in &request.stages {
            if !self.sizes.contains(&stage.resources) {
                self.sizes.insert(stage.resources.clone());
                let pools: Vec<_> = self.layout.pools().iter().map(|pool| pool.id).collect();
                pools.into_iter().for_each(|pool| self.add_packings(pool, [&stage.resources]));
            }
        }
    }

    fn add_packings<'a>(&mut self, pool: PoolId, sizes: impl IntoIterator<Item = &'a Resources>) {
        let mut widened = false;
        for size in sizes {
            let missing = self.layout.missing_packings(&self.layout.pools()[pool.index()], size);
            if !missing.is_empty() {
                Arc::make_mut(&mut self.layout).add_packings(pool, missing);
                widened = true;
            }
        }
        if widened {
            self.recount(pool);
        }
    }

    /// Works out the ledger of `pool` afresh, since its columns have changed.
    fn recount(&mut self, pool: PoolId) {
        let book = PoolBook::new(&self.layout.pools()[pool.index()], &self.layout);
        Arc::make_mut(&mut self.ledger.pools)[pool.index()] = book;
        self.recharge(pool, Interval::ALWAYS, |account| account == Account::Pool(pool));
        self.charge_handovers(pool);
    }

    /// Charges the bookings of `pool` to its steady nodes, which have just been counted afresh.
    fn charge_handovers(&mut self, pool: PoolId) {
        let handovers = self.layout.pools()[pool.index()].absences.handovers();
        let Some((first, last)) = handovers.first().zip(handovers.last()) else { return };
        let rolling = Interval::at(first.back).hull(Interval::at(last.back));
        self.recharge(pool, rolling, |it| matches!(it, Account::Steady(own, _) if own == pool));
    }

    /// Charges the bookings that hold something of `pool` during `range` to its `wanted` accounts,
    /// all in one pass.
    fn recharge(&mut self, pool: PoolId, range: Interval, wanted: impl Fn(Account) -> bool) {
        let width = self.ledger.pools[pool.index()].capacity.width();
        let mut sums = FxHashMap::<Account, SeriesSum>::default();
        for booking in self.bookings_in(pool, range) {
            let charge = |block: &Block, account, weights: &[Weight]| {
                if wanted(account) {
                    let sum = sums.entry(account).or_insert_with(|| SeriesSum::new(width));
                    sum.add_weights(block.span, weights, -i64::from(block.containers));
                }
            };
            each_charge(&self.layout, &booking.request, booking.blocks(), charge);
        }
        for (account, mut sum) in sums {
            if let Some(free) = self.ledger.free_mut(account, "") {
                sum.add_series(&*free, Interval::ALWAYS, |amount| amount);
                *free = sum.build();
            }
        }
    }

    /// Replaces the booking of that name in the table and the indexes, but not in the ledger.
    fn file(&mut self, id: BookingId, new: Option<&Arc<Booking>>) {
        let old = match new {
            Some(booking) => self.bookings.insert(id, Arc::clone(booking)),
            None => self.bookings.remove(&id),
        };
        match [old.as_ref(), new].map(|it| it.is_some_and(|it| it.standing.is_lost())) {
            [false, true] => _ = self.lost.insert(id),
            [true, false] => _ = self.lost.remove(&id),
            _ => {}
        }
        let indexes = Arc::make_mut(&mut self.indexes);
        for stay in old.iter().flat_map(|old| Stay::each(old.blocks())) {
            indexes[stay.pool.index()].remove(stay, id);
        }
        if let Some(booking) = new {
            for stay in Stay::each(booking.blocks()) {
                indexes[stay.pool.index()].insert(stay, booking);
            }
        }
    }
}
