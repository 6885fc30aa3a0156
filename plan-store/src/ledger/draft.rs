//! Trying changes without making them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Account, each_charge, worsened_at};
use crate::series::{Fit, Opening, Reader, Series, SeriesSum, Sketch, Weight};
use crate::{Block, Duration, InMemoryPlan, Interval, Name, PoolId, Request, Time};

/// Which of the things that stand in a request's way a [`Draft`] sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// What is already booked.
    pub bookings: bool,
    /// Queue shares and user limits. A [shortfall](Draft::shortfall) of a share that the scheduler
    /// cannot exceed is seen either way.
    pub policy: bool,
}

impl View {
    /// The plan as it is.
    pub const REAL: Self = Self { bookings: true, policy: true };

    #[inline]
    fn free<'a>(self, plan: &'a InMemoryPlan, account: Account, user: &str) -> Option<&'a Series> {
        let ledger = plan.ledger();
        if self.bookings { ledger.free(account, user) } else { ledger.allowance(account) }
    }
}

/// A plan's free room, with blocks held and released on top of it.
///
/// It copies only the pages that it writes to.
#[derive(Clone, Debug)]
pub struct Draft<'a> {
    plan: &'a InMemoryPlan,
    view: View,
    /// What is overdrawn before this is no shortfall.
    since: Time,
    pools: FxHashMap<PoolId, Sketch<'a>>,
    /// The other accounts, by holder.
    others: FxHashMap<(Account, Name), Sketch<'a>>,
}

impl<'a> Draft<'a> {
    /// A draft of `plan` as seen in `view`.
    pub fn new(plan: &'a InMemoryPlan, view: View) -> Self {
        Self {
            plan,
            view,
            since: Time::MIN,
            pools: FxHashMap::default(),
            others: FxHashMap::default(),
        }
    }

    /// The same draft, in which what is overdrawn before `now` is no [shortfall](Self::shortfall).
    #[must_use]
    pub fn since(self, now: Time) -> Self {
        Self { since: now, ..self }
    }

    /// The plan underneath.
    pub fn plan(&self) -> &'a InMemoryPlan {
        self.plan
    }

    /// What it sees.
    pub fn view(&self) -> View {
        self.view
    }

    /// What `account` has free for `user`.
    #[inline]
    pub fn free(&self, account: Account, user: &str) -> Option<Reader<'_>> {
        let written = match account {
            Account::Pool(pool) => self.pools.get(&pool),
            _ => self.others.get(&(account, account.holder(user).into())),
        };
        let unwritten = || self.view.free(self.plan, account, user).map(Series::read);
        written.map(Sketch::read).or_else(unwritten)
    }

    /// The first opening that `account` has for `user`'s containers, with the `weights` that this
    /// plan's [`Choices`](crate::Choices) give for it.
    #[inline]
    pub fn opening(&self, account: Account, user: &str, weights: &[Weight], fit: Fit) -> Opening {
        let layout = self.plan.layout();
        match (account, self.free(account, user)) {
            (Account::Pool(pool), Some(free)) => self.steady_opening(pool, free, weights, fit),
            (Account::Steady(..), Some(free)) => free.opening(weights, fit),
            (Account::Limit(limit), Some(free)) if self.view.policy => {
                match layout.window_of(limit) {
                    Some(window) => {
                        free.sliding_opening(weights, fit, window, layout.settings().step)
                    }
                    None => free.opening(weights, fit),
                }
            }
            (_, Some(_)) => Opening { start: fit.from, count: fit.most, rises: Time::MAX },
            (_, None) => Opening::none_before(Time::MAX),
        }
    }

    /// The first opening in `free` that enough of the nodes of `pool` stay up for.
    #[inline]
    fn steady_opening(
        &self,
        pool: PoolId,
        free: Reader,
        weights: &[Weight],
        mut fit: Fit,
    ) -> Opening {
        let absences = &self.plan.layout().pools()[pool.index()].absences;
        loop {
            let mut found = free.opening(weights, fit);
            if found.count == 0 {
                return found;
            }
            let end = found.start + fit.length;
            for (index, handover) in absences.crossed_by(Interval::new(found.start, end)) {
                let from = handover.next_departure;
                let here = Fit { from, latest: from, length: end - from, ..fit };
                let steady = self.free(Account::Steady(pool, index), "");
                let count = steady.map_or(0, |steady| steady.opening(weights, here).count);
                // A later start only sees more nodes leave, until it is past the handover.
                if count < found.count || (count == found.count && found.rises < handover.back) {
                    (found.count, found.rises) = (count, handover.back);
                }
            }
            if found.count > 0 {
                return found;
            }
            if found.rises > fit.latest {
                return Opening::none_before(found.rises);
            }
            fit.from = found.rises;
        }
    }

    /// Takes the room for `blocks`, whether or not it is there.
    pub fn hold(&mut self, request: &Request, blocks: &[Block]) {
        self.add(request, blocks, -1);
    }

    /// Takes the room for `blocks` if all of it is there, and says whether it was.
    pub fn try_hold(&mut self, request: &Request, blocks: &[Block]) -> bool {
        let fits = self.add(request, blocks, -1) || self.shortfall(request, blocks).is_none();
        if !fits {
            self.release(request, blocks);
        }
        fits
    }

    /// Gives back the room of `blocks`.
    pub fn release(&mut self, request: &Request, blocks: &[Block]) {
        self.add(request, blocks, 1);
    }

    /// An account that is overdrawn where `blocks`, which are held, weigh on it; and when.
    pub fn shortfall(&self, request: &Request, blocks: &[Block]) -> Option<(Account, Interval)> {
        let (layout, mut found) = (self.plan.layout(), None);
        each_charge(layout, request, blocks, |block, account, weights| {
            let ahead = block.span.intersection(Interval::since(self.since));
            let counts = found.is_none()
                && (self.view.policy || account.is_hard(layout))
                && !(ahead.is_empty() || account.is_past(layout, self.since));
            let Some(free) = counts.then(|| self.free(account, &request.user)).flatten() else {
                return;
            };
            let during = match account.window(layout) {
                None => {
                    let mut rows = free.rows_from(ahead.start);
                    let last = ahead.end - Duration::from_millis(1);
                    rows.skip_until(last, |row| weights.iter().any(|it| row[it.column] < 0));
                    let short = rows.next().map(|(span, _)| span.intersection(ahead));
                    short.filter(|span| !span.is_empty())
                }
                Some(window) => {
                    let starts = Interval::new(ahead.start - window, ahead.end);
                    let short = weights.iter().find_map(|weight| {
                        free.overdrawn_windows(weight.column, starts, window).next()
                    });
                    short.map(|starts| Interval::lasting(starts.start, window))
                }
            };
            found = during.map(|during| (account, during));
        });
        found
    }

    /// Whether `blocks`, which are held, leave some limit overdrawn further than it is in `earlier`,
    /// a plan of the same cluster.
    pub fn worsens_a_limit(
        &self,
        earlier: &InMemoryPlan,
        request: &Request,
        blocks: &[Block],
    ) -> bool {
        let (layout, mut worsens) = (self.plan.layout(), false);
        each_charge(layout, request, blocks, |block, account, _| {
            let frees = self
                .free(account, &request.user)
                .zip(earlier.ledger().free(account, &request.user));
            let (Account::Limit(_), Some((free, was))) = (account, frees) else { return };
            let (window, mut gain) = (account.window(layout), SeriesSum::new(was.width()));
            let reach = window.unwrap_or_default();
            let near = Interval::new(block.span.start - reach, block.span.end + reach);
            gain.add_series(free, near, |amount| amount);
            gain.add_series(was, near, |amount| -amount);
            worsens |= worsened_at(free, &gain.build(), window).is_some();
        });
        worsens
    }

    /// Returns true if it plainly overdrew nothing.
    fn add(&mut self, request: &Request, blocks: &[Block], sign: i64) -> bool {
        let (layout, mut clear) = (self.plan.layout(), true);
        each_charge(layout, request, blocks, |block, account, weights| {
            let base = || self.view.free(self.plan, account, &request.user);
            let free = match account {
                Account::Pool(pool) => sketch(self.pools.entry(pool), base),
                _ => {
                    sketch(self.others.entry((account, account.holder(&request.user).into())), base)
                }
            };
            let Some(free) = free else { return };
            let lowest = free.add(block.span, weights, sign * i64::from(block.containers));
            clear &= lowest >= 0 && account.window(layout).is_none();
        });
        clear
    }
}

#[inline]
fn sketch<'s, 'a, K>(
    entry: Entry<'s, K, Sketch<'a>>,
    base: impl FnOnce() -> Option<&'a Series>,
) -> Option<&'s mut Sketch<'a>> {
    Some(match entry {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Sketch::new(base()?)),
    })
}
