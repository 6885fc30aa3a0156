//! From containers to percentages of a plan queue.

use std::collections::{BTreeMap, BTreeSet};

use resplan_store::{Layout, Name, ReservationId, Resources, Time};

use super::config::is_plain_user;
use super::{Label, label_of};
use crate::{Amounts, Entitlement, Room};

/// All of a plan queue, in the millionths that shares count in.
const WHOLE: i64 = 1_000_000;
/// YARN takes children that total up to 500 more than that.
const TOLERATED: i64 = WHOLE + 400;
/// Multiples of this are exact in the 32-bit floats that YARN multiplies by before it rounds down.
const EXACT: i64 = WHOLE / 64;

/// What a leaf under a plan queue is given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Millionths of the plan queue, in the partitions where it has any.
    pub(super) parts: BTreeMap<Label, i64>,
    /// Where applications that name no label go.
    pub(super) default_label: Label,
    /// Who may submit to it; empty for nobody in particular.
    pub(super) owner: Name,
}

impl Room for Share {
    fn common(&self, other: &Self) -> Self {
        let both = |(label, &part): (&Label, &i64)| {
            Some((label.clone(), part.min(*other.parts.get(label)?)))
        };
        let same = |a: &Name, b: &Name| if a == b { a.clone() } else { Name::default() };
        Self {
            parts: self.parts.iter().filter_map(both).collect(),
            default_label: same(&self.default_label, &other.default_label),
            owner: same(&self.owner, &other.owner),
        }
    }
}

pub(super) fn percent_text(part: i64) -> String {
    (part as f64 / 10_000.0).to_string()
}

pub(super) fn read_percent(text: &str) -> Option<i64> {
    text.trim().parse().ok().map(|percent: f64| (percent * 10_000.0).round() as i64)
}

/// Shares out a plan queue that has `room` among the `reservations` of its queue and, under
/// `None`, unreserved work.
pub(super) fn share_out(
    room: &BTreeMap<Label, Resources>,
    reservations: &[(ReservationId, &Entitlement)],
    layout: &Layout,
    now: Time,
) -> BTreeMap<Option<ReservationId>, Share> {
    let mut shares: Vec<_> = reservations.iter().map(|(_, it)| empty_share(it, layout)).collect();
    let mut unreserved = Share::default();
    for (label, room) in room {
        let room = Amounts::of(room, layout);
        let need = |index: usize, time| {
            let mut held = reservations[index].1.amounts(time).into_iter();
            let here =
                held.find(|(id, _)| label_of(&layout.partitions()[id.index()].labels) == *label);
            here.map_or(0, |(_, amounts)| dominant_part(&amounts, &room))
        };
        let mut parts: Vec<i64> = (0..reservations.len()).map(|index| need(index, now)).collect();
        scale_to_fit(&mut parts);

        // What starts soon has its room early, where that is free, so that preemption can begin.
        let mut left = (WHOLE - parts.iter().sum::<i64>()).max(0);
        let starts = reservations.iter().enumerate().flat_map(|(index, (_, it))| {
            it.grants.iter().map(move |grant| (grant.span.start, index))
        });
        for (start, index) in BTreeSet::from_iter(starts.filter(|&(start, _)| start > now)) {
            let more = (need(index, start) - parts[index]).clamp(0, left);
            (parts[index], left) = (parts[index] + more, left - more);
        }

        parts.push(left);
        pad(&mut parts);
        for (share, part) in shares.iter_mut().chain([&mut unreserved]).zip(parts) {
            share.parts.extend((part > 0).then(|| (label.clone(), part)));
        }
    }
    let ids = reservations.iter().map(|&(id, _)| Some(id));
    ids.zip(shares).chain([(None, unreserved)]).collect()
}

fn empty_share(entitlement: &Entitlement, layout: &Layout) -> Share {
    let first = entitlement.grants.iter().min_by_key(|grant| (grant.span.start, grant.stage));
    let label = first.map(|grant| label_of(&layout.partitions()[grant.partition.index()].labels));
    Share {
        parts: BTreeMap::new(),
        default_label: label.unwrap_or_default(),
        owner: Some(entitlement.user.clone())
            .filter(|user| is_plain_user(user))
            .unwrap_or_default(),
    }
}

/// The least part of `room` that holds `amounts`; all of it if none does.
fn dominant_part(amounts: &Amounts, room: &Amounts) -> i64 {
    let parts = amounts.iter().enumerate().map(|(column, amount)| {
        let scaled = u128::from(amount.unsigned_abs()) * WHOLE as u128;
        scaled.div_ceil(room.get(column).max(1).unsigned_abs().into()).min(WHOLE as u128) as i64
    });
    parts.max().unwrap_or(0)
}

/// If the plan queue has less than was booked, everyone goes short alike.
fn scale_to_fit(parts: &mut [i64]) {
    let total: i64 = parts.iter().sum();
    if total > TOLERATED {
        let mut before = 0;
        for part in parts {
            let after = before + *part;
            (*part, before) = (after * WHOLE / total - before * WHOLE / total, after);
        }
    }
}

/// Adds a millionth where YARN's arithmetic could else make 70% of ten GPUs six.
fn pad(parts: &mut [i64]) {
    let spare = usize::try_from(TOLERATED - parts.iter().sum::<i64>()).unwrap_or(0);
    parts.iter_mut().filter(|part| **part % EXACT != 0).take(spare).for_each(|part| *part += 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_still_holds_its_amount_after_yarns_arithmetic() {
        for (amount, room) in (1..200).flat_map(|room| (1..=room).map(move |it| (it, room))) {
            let mut parts =
                [dominant_part(&[amount].into_iter().collect(), &[room].into_iter().collect())];
            pad(&mut parts);
            let percent: f32 = percent_text(parts[0]).parse().unwrap();
            let granted = room as f64 * f64::from(percent / 100.0);
            assert_eq!(granted as i64, amount, "{percent}% of {room}");
        }
    }

    #[test]
    fn parts_total_what_yarn_takes() {
        for mut parts in [vec![333_334; 3], vec![WHOLE; 7], vec![101; 9_999]] {
            scale_to_fit(&mut parts);
            pad(&mut parts);
            assert!((WHOLE..=TOLERATED).contains(&parts.iter().sum()));
        }
    }
}
