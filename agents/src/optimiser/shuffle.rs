//! The quick way to a better packing: take some jobs out, and put some in, in another order.

use super::late::place_late;
use super::packing::{Item, Leeway, Packing};
use crate::dice::Dice;
use crate::placer::{self, Style};

/// The most jobs with a place that one shuffle takes up, and the most without.
const TAKEN: usize = 8;
/// How often jobs go as late as they can. The end of a batch has more room to spare than its start.
const LATE: f64 = 0.6;

/// One try, around a random instant. `heat` falls from 1 to 0 over the search.
///
/// While it is high, a slightly worse packing may be kept, since the way to a better one often
/// leads through those; small jobs count for less, so that they are left to fill the last gaps;
/// and so do jobs at busy times.
pub(super) fn shuffle(packing: &mut Packing, heat: f64, dice: &mut Dice) {
    let chosen = packing.neighbours(1 + dice.below(TAKEN), 1 + dice.below(TAKEN), dice);
    // The last fifth of the time goes on plain work.
    let bias = (heat - 0.2).max(0.0).powi(2);
    let leeway = Leeway {
        loss: packing.mean_work * 0.02 * heat * dice.roll(),
        small: packing.mean_work * bias,
        thrift: (1.8 * bias).min(0.6),
    };
    refill(packing, &chosen, leeway, dice);
}

/// Packs the whole batch afresh, and keeps that if it is no worse.
pub(super) fn restart(packing: &mut Packing, dice: &mut Dice) {
    refill(packing, &Vec::from_iter(0..packing.items.len()), Leeway::default(), dice);
}

/// Places `chosen` in an order that leans, by chance, to large jobs, to gangs, and to time: from
/// the earliest deadline on and each as early as it goes, or the other way round.
fn refill(packing: &mut Packing, chosen: &[usize], leeway: Leeway, dice: &mut Dice) {
    let deadlines = || chosen.iter().map(|&index| packing.items[index].job.open.end);
    let (Some(first), Some(last)) = (deadlines().min(), deadlines().max()) else { return };
    let is_late = dice.roll() < LATE;
    let (by_size, by_gangs) = (3.0 * dice.roll(), 3.0 * dice.roll());
    let by_time = dice.roll().powi(2) * if is_late { 40.0 } else { -40.0 };
    let mut urgency = |item: &Item| {
        let lateness =
            (item.job.open.end - first).millis() as f64 / ((last - first).millis() + 1) as f64;
        let is_rigid = item.job.request().stages.iter().all(|stage| stage.gang == stage.containers);
        dice.roll() + by_size * item.work.ln() + by_gangs * f64::from(is_rigid) + by_time * lateness
    };
    let mut order: Vec<_> = chosen
        .iter()
        .map(|&index| (packing.items[index].rank, urgency(&packing.items[index]), index))
        .collect();
    order.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    packing.rework(chosen, leeway, |packing| {
        for (.., index) in order {
            let item = &mut packing.items[index];
            item.blocks = match is_late {
                true => place_late(&mut packing.draft, &mut item.job),
                false => placer::find_and_hold(&mut packing.draft, &item.job, Style::Earliest),
            };
        }
    });
}
