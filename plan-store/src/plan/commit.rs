//! The one way in which bookings change. It trusts no agent.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{InMemoryPlan, shape};
use crate::ledger::{Account, each_charge, worsened_at};
use crate::series::{Series, SeriesSum};
use crate::{Booking, BookingId, Interval, Layout, Limit, Name, Recurring, ReservationId, Time};

/// Free room this far below zero is no excess that lost capacity could have left, and is still far
/// from overflowing.
const HOPELESS: i64 = i64::MIN / 2;

/// One part of a [`Change`].
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds a booking, or replaces the one of that name.
    Book(Arc<Booking>),
    /// Removes a booking with its history. To cancel one that has started, replace it with
    /// [`Booking::cut_short`].
    Unbook(BookingId),
    /// Adds a series, or replaces the one of that name. Its bookings are edits of their own.
    Recur(Arc<Recurring>),
    /// Removes a series, so that it has no further occurrences.
    Unrecur(ReservationId),
}

/// Edits, at most one to a booking, that take effect together or not at all.
pub type Change = Vec<Edit>;

/// Why a [`Change`] was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// A booking is not what its request asks for, or rewrites the past.
    #[error("reservation {} cannot be booked like that: {problem}", booking.reservation)]
    Malformed {
        /// The booking.
        booking: BookingId,
        /// What is wrong.
        problem: &'static str,
    },
    /// It would take more than there is, or than a limit allows.
    #[error("the change would overdraw {account:?} at {at}")]
    Overdrawn {
        /// What would be overdrawn.
        account: Account,
        /// When; for an average, the start of the window.
        at: Time,
    },
}

/// One booking before and after an edit.
struct Swap<'a> {
    id: BookingId,
    old: Option<Arc<Booking>>,
    new: Option<&'a Arc<Booking>>,
}

impl Swap<'_> {
    /// Each side, with what it does to free room.
    fn sides(&self) -> impl Iterator<Item = (&Booking, i64)> {
        self.old.iter().map(|old| (&**old, 1)).chain(self.new.map(|new| (&**new, -1)))
    }
}

type Swaps<'a> = SmallVec<[Swap<'a>; 2]>;

impl InMemoryPlan {
    /// Makes all of `change`, or none of it.
    ///
    /// Each booking must be what its request asks for and leave the time before `now` as it was,
    /// and no pool or limit may end up overdrawn where the change takes more than it gives back.
    pub fn commit(&mut self, change: &[Edit], now: Time) -> Result<(), Violation> {
        let swaps = self.swaps(change)?;
        for Swap { id, old, new } in &swaps {
            let Some(new) = new else { continue };
            let malformed = |problem| Violation::Malformed { booking: *id, problem };
            shape::check_shape(new, old.as_deref(), &self.layout).map_err(malformed)?;
            if !past(new, now).eq(old.iter().flat_map(|old| past(old, now))) {
                return Err(malformed("it changes what has already started"));
            }
        }
        self.settle(&swaps, Time::MIN, |account, layout| !account.is_past(layout, now))
            .map(|()| self.file_series(change))
    }

    /// Replaces a booking with one that differs only in its pools, because its nodes are now of
    /// another kind. Unlike [`commit`](Self::commit), it may change blocks that have started, and
    /// then pass limits that the scheduler does not enforce.
    pub fn relocate(&mut self, booking: &Arc<Booking>, now: Time) -> Result<(), Violation> {
        let change = [Edit::Book(Arc::clone(booking))];
        let swaps = self.swaps(&change)?;
        let malformed = |problem| Violation::Malformed { booking: booking.id, problem };
        let old = self.booking(booking.id).ok_or(malformed("it is not booked"))?;
        shape::check_shape(booking, Some(old), &self.layout).map_err(malformed)?;
        if !(old.moved_to(booking.blocks()) == **booking && waves(old).eq(waves(booking))) {
            return Err(malformed("it changes more than its pools"));
        }
        self.settle(&swaps, now, |account, layout| {
            (account.is_hard(layout) || !booking.starts_before(now))
                && !account.is_past(layout, now)
        })
    }

    /// Makes a `change` that was committed before, as when a stored plan is loaded. It may
    /// overbook, since the capacity may be gone.
    pub fn restore(&mut self, change: &[Edit]) -> Result<(), Violation> {
        let swaps = self.swaps(change)?;
        self.settle(&swaps, Time::MIN, |_, _| false).map(|()| self.file_series(change))
    }

    /// Takes out and returns every booking that is over by `now` and that no `user_average`
    /// counts any more. An occurrence stays until both its own and its usual window have ended, so
    /// that it is not placed twice; one that lost its place stays for as long as it could ask again.
    pub fn archive(&mut self, now: Time) -> Vec<Arc<Booking>> {
        let remembered = |booking: &Booking| self.layout.averaged_over(&booking.request);
        let is_over = |booking: &&Arc<Booking>| {
            let usual = booking.id.occurrence().zip(booking.request.schedule());
            let is_due = usual.is_some_and(|(start, schedule)| {
                now < booking.window.end.max(start + schedule.window_length())
            });
            let end =
                booking.span().map_or(booking.window.end, |span| span.end + remembered(booking));
            !is_due && end <= now
        };
        let finished: Vec<_> = self.bookings.values().filter(is_over).cloned().collect();
        for booking in &finished {
            self.charge(booking, 1, &mut Vec::new());
            self.file(booking.id, None);
        }
        self.ledger.sweep();
        finished
    }

    fn file_series(&mut self, change: &[Edit]) {
        for edit in change {
            match edit {
                Edit::Recur(series) => {
                    self.learn_sizes(&series.request);
                    self.series.insert(series.id, Arc::clone(series));
                }
                Edit::Unrecur(id) => drop(self.series.remove(id)),
                Edit::Book(_) | Edit::Unbook(_) => {}
            }
        }
    }

    fn swaps<'a>(&mut self, change: &'a [Edit]) -> Result<Swaps<'a>, Violation> {
        let mut swaps = Swaps::new();
        for edit in change {
            let (id, new) = match edit {
                Edit::Book(booking) => (booking.id, Some(booking)),
                Edit::Unbook(id) => (*id, None),
                Edit::Recur(_) | Edit::Unrecur(_) => continue,
            };
            if let Some(new) = new {
                shape::check_countable(new, &self.layout)
                    .map_err(|problem| Violation::Malformed { booking: id, problem })?;
                self.learn_sizes(&new.request);
            }
            swaps.push(Swap { id, old: self.bookings.get(&id).cloned(), new });
        }
        swaps.sort_unstable_by_key(|swap| swap.id);
        match swaps.windows(2).find(|pair| pair[0].id == pair[1].id) {
            Some(pair) => {
                Err(Violation::Malformed { booking: pair[0].id, problem: "it is edited twice" })
            }
            None => Ok(swaps),
        }
    }

    /// Makes the swaps, unless they overdraw an account that `binds`, from `since` on.
    fn settle(
        &mut self,
        swaps: &[Swap],
        since: Time,
        binds: impl Fn(Account, &Layout) -> bool,
    ) -> Result<(), Violation> {
        // Room is given back first, so that a value written below zero is a sign of trouble.
        let sides = || {
            let with = |wanted| {
                swaps.iter().flat_map(Swap::sides).filter(move |(_, sign)| *sign == wanted)
            };
            with(1).chain(with(-1))
        };
        let (mut suspects, mut charged, mut verdict) = (Vec::new(), 0, Ok(()));
        for (booking, sign) in sides() {
            if !self.charge(booking, sign, &mut suspects) {
                verdict = Err(Violation::Malformed {
                    booking: booking.id,
                    problem: "it is far larger than the cluster",
                });
                break;
            }
            charged += 1;
        }
        if verdict.is_ok() {
            let new = swaps.iter().filter_map(|swap| swap.new);
            suspects.extend(new.flat_map(|new| self.averages_of(new)));
            suspects.retain(|(account, _)| binds(*account, &self.layout));
            verdict = self.check_room(suspects, swaps, since);
        }
        match verdict {
            Ok(()) => swaps.iter().for_each(|swap| self.file(swap.id, swap.new)),
            Err(_) => sides().take(charged).for_each(|(booking, sign)| {
                self.charge(booking, -sign, &mut Vec::new());
            }),
        }
        verdict
    }

    /// Adds `sign` times `booking` to the free room, and lists the accounts that it may have
    /// overdrawn. If it takes hopelessly much, it adds nothing and returns false.
    pub(super) fn charge(
        &mut self,
        booking: &Booking,
        sign: i64,
        suspects: &mut Vec<(Account, Name)>,
    ) -> bool {
        let (layout, ledger, user) = (&*self.layout, &mut self.ledger, &booking.request.user);
        let (mut charges, mut hopeless) = (0_usize, false);
        each_charge(layout, &booking.request, booking.blocks(), |block, account, weights| {
            let Some(free) = ledger.free_mut(account, user).filter(|_| !hopeless) else { return };
            let lowest = free.add(block.span, weights, sign * i64::from(block.containers));
            (charges, hopeless) = (charges + 1, sign < 0 && lowest < HOPELESS);
            if sign < 0 && lowest < 0 {
                suspects.push((account, account.holder(user).into()));
            }
        });
        if hopeless {
            each_charge(layout, &booking.request, booking.blocks(), |block, account, weights| {
                if let Some(free) = ledger.free_mut(account, user).filter(|_| charges > 0) {
                    free.add(block.span, weights, block.containers.into());
                    charges -= 1;
                }
            });
        }
        !hopeless
    }

    /// An excess that was there before may stay, as long as `swaps` did not add to it.
    fn check_room(
        &self,
        mut suspects: Vec<(Account, Name)>,
        swaps: &[Swap],
        since: Time,
    ) -> Result<(), Violation> {
        if suspects.is_empty() {
            return Ok(());
        }
        suspects.sort_unstable();
        suspects.dedup();
        let mut gains: Vec<_> = suspects
            .iter()
            .map(|(account, holder)| {
                SeriesSum::new(self.ledger.free(*account, holder).map_or(0, Series::width))
            })
            .collect();
        for (booking, sign) in swaps.iter().flat_map(Swap::sides) {
            each_charge(
                &self.layout,
                &booking.request,
                booking.blocks(),
                |block, account, weights| {
                    if let Ok(index) = suspects
                        .binary_search(&(account, account.holder(&booking.request.user).into()))
                    {
                        gains[index].add_weights(
                            block.span.intersection(Interval::since(since)),
                            weights,
                            sign * i64::from(block.containers),
                        );
                    }
                },
            );
        }
        for ((account, holder), gain) in suspects.into_iter().zip(gains) {
            let window = account.window(&self.layout);
            let worsened = self
                .ledger
                .free(account, &holder)
                .and_then(|free| worsened_at(free.read(), &gain.build(), window));
            if let Some(at) = worsened {
                return Err(Violation::Overdrawn { account, at });
            }
        }
        Ok(())
    }

    /// The averages that `booking` counts towards. One can be overdrawn at no instant of its own.
    fn averages_of(&self, booking: &Booking) -> impl Iterator<Item = (Account, Name)> {
        let (queue, user) = (booking.request.queue_id(), &booking.request.user);
        let keys = 0..self.layout.queues()[queue.index()].user_average.len();
        keys.map(move |key| (Account::Limit(Limit::UserAverage(queue, key)), user.clone()))
    }
}

/// How many containers of each stage `booking` starts when.
fn waves(booking: &Booking) -> impl Iterator<Item = impl PartialEq> {
    let waves = booking.blocks().chunk_by(|a, b| (a.stage, a.span) == (b.stage, b.span));
    waves.map(|wave| {
        (wave[0].stage, wave[0].span, wave.iter().map(|it| u64::from(it.containers)).sum::<u64>())
    })
}

/// What `booking` has held before `now`, and on whose account.
fn past(booking: &Booking, now: Time) -> impl Iterator<Item = impl PartialEq> {
    let request = &booking.request;
    let size = |stage: usize| &request.stages[stage].resources;
    booking
        .blocks_before(now)
        .map(move |block| (block, size(block.stage), &request.user, &request.queue))
}
